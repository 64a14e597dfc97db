"""Files, time axes, column codecs and conditions: everything between a table and arrays."""
