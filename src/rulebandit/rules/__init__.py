"""Conditions, policies and their exports."""
