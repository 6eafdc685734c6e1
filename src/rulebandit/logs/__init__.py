"""Read, check and estimate from logs of past decisions."""
