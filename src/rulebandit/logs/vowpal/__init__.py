"""Logs in Vowpal Wabbit's formats: cb, cb_adf, and DSJSON as Azure Personalizer wrote it."""

from rulebandit.logs.vowpal.events import NAMED_ONLY
from rulebandit.logs.vowpal.reading import VowpalLog, is_vowpal, read_vowpal

__all__ = ["NAMED_ONLY", "VowpalLog", "is_vowpal", "read_vowpal"]
