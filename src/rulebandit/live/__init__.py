"""The journal and the HTTP service."""
