"""Conditions, policies, scorecards and their exports."""

from rulebandit.rules.loading import load_policy

__all__ = ["load_policy"]
