"""Data sources, readers and splits."""
