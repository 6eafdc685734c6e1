"""From a model's expected rewards on sets of candidates to a short scorecard.

distillation       the objective, and the steps that lead to one scorecard
selection          whole points, and the simplifications that the objective pays for
growth             adds, refits and drops rules by a smooth stand-in for the objective
conditional_logit  that stand-in
binned_sets        the sets as the search reads them, and a rule as a mask over their bins
turnover           which ids and categories come and go
config             the tuned constants
"""

from rulebandit.rules.scorecard_search.distillation import distil_scorecard

__all__ = ["distil_scorecard"]
