"""Scores and a verdict to the terminal, figures and a page."""
