"""What the series of a table are, beyond their values: attributes, lives and blanks."""
