"""From rows to the values of policies, with intervals."""
