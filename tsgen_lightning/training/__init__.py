"""Callbacks that a model trains with: budget, averaging, early stopping and the fits around it."""
