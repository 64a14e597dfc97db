"""Files and DataFrames to typed tables, and back."""
