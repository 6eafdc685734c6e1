"""From files or frames to checked rows."""
