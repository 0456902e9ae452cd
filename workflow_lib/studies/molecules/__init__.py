"""Geodesics and means between molecules."""
