"""From a request to windows to a table: rollout, filling and streaming."""
