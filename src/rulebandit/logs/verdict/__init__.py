"""From estimates to advice, in figures and in words."""
