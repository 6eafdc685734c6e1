"""A journal over HTTP. It needs the `serve` extra."""
