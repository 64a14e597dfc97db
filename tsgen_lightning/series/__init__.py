"""What lies above a window: slow levels, and the noise that series share."""
