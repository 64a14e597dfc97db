"""From a request to windows to a table: chaining, filling and streaming."""
