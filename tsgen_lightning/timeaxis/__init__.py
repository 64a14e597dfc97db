"""Timestamps to steps and calendars, and back."""
