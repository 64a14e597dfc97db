"""Scores of whole series: what no single window shows."""
