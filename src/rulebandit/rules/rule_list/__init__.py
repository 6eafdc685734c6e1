"""From a model's expected rewards to a short rule list (Rivest 1987, "Learning decision lists").

distillation    the objective, and the searches that lead to one list
confinement     keeps a list out of the places where an action is banned
local_search    greedy construction, then random changes
edits           a list with its score, and the changes that cannot make it worse
kernels         the compiled steps that fit one rule among the others
best_condition  the best condition on one column, and its penalty
bin_masks       the bins, and a rule as a flag for each: from literals, and to conditions
binned_data     the rows as the search reads them
config          the tuned constants
"""

from rulebandit.rules.rule_list.confinement import Ban
from rulebandit.rules.rule_list.distillation import distil

__all__ = ["Ban", "distil"]
