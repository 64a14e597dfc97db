"""From a request to a table: drawing top down, filling, meeting targets and streaming."""
