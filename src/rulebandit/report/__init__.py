"""Text, figures and HTML."""
