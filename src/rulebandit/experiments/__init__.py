"""Simulate, compare and tune learners, and reproduce the papers."""
