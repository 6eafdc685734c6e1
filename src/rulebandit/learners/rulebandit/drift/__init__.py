"""Noticing that the world has changed, and choosing which rows to forget."""
