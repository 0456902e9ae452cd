"""Scores, intervals and verdicts. No method grades itself: its output is measured here."""
