"""Arguments in, one call, print."""
