"""From real and generated windows to scores, a verdict and a page."""
