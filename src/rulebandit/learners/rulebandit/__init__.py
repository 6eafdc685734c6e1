"""RuleBandit, the default learner. `agent` is its public face; docs/how-it-works.md is the map."""
