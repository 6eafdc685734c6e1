"""What predicts a reward: the link, the rule ensemble, two experts, and their stacking."""
