"""From a model's expected rewards to a short policy."""

from rulebandit.rules.distil.summary import distil

__all__ = ["distil"]
