"""From the rules that a reward model suggests to those that may be advised."""
