"""The ways in which a log can mislead, and a test for each."""
