"""The rule-list search's tuned constants, each with what it trades off."""

# Costs, as shares of the stake. Higher costs give shorter lists that give up more reward.
CONDITION_COST = 0.002
FINISHING_COST = 0.0003  # of a condition in a nearly perfect list; less finishes longer formulas
COST_PER_LOSS = 20  # between the two, a condition costs 1 part in so many of the list's loss
READABLE_RULES, LONG_LIST_COST = 20, 0.0125  # what each rule past so many costs besides
MAX_RULES = 200
BAN_COST = 1024.0  # of a banned action; less leaves more of the rare bans to a cruder repair

# Penalties, in conditions. Among nearly equal lists, they pick the one that is easiest to read.
RULE_PENALTY = 0.5  # beside its conditions
NEXT_CATEGORY_PENALTY = 0.3125  # a first category, a threshold or "is missing" counts 1
NEGATION_PENALTY = 0.03125
OR_MISSING_PENALTY = 0.5
UNSEEDED_PENALTY = 0.125  # for a threshold that the model does not use
DIGIT_PENALTY = 1 / 256  # for each of a threshold's digits
BOOLEAN_DISCOUNT = 2.0**-6  # so that "x" wins a tie with "x is not missing"

# An exact formula for two actions. Trying more often finishes more formulas, and costs time.
FORMULA_AFTER_RULES, FORMULA_AFTER_LOSS = 8, 0.25  # a list with more of either calls for a try
FORMULA_RULE_COST = 16 * FINISHING_COST  # less admits rules that fit a few rows by chance
MAX_FORMULA_LOSS = 0.1  # more keeps long lists for models that are no formula

# What is searched. More of each finds better lists, and costs time.
SEARCH_ROWS, POLISH_ROWS = 4096, 24_576
MAX_ACTIONS = 64
MAX_SEEDS = 300
SEEDED_COLUMNS, OTHER_COLUMNS = 160, 24

# How long it is searched; likewise.
EFFORT = 200e6  # in cells visited
POLISH_EFFORT = EFFORT / 3
CALL_EFFORT = 15_000  # that one call from Python counts for
OTHER_DEFAULTS = 4  # from which a list is built too
FRESH_PROPOSALS, MAX_FAILURES = 3, 4  # for each rule of a greedy list, and in a row
PATIENCE, PATIENCE_PER_RULE = 30, 20  # changes that may bring nothing
MAX_GROWTH_STEPS, MAX_CLIMB_STEPS, MAX_PLACEMENTS = 9, 40, 3  # for one rule
REFITTED_NEIGHBOURS, SAME_ACTION_CLOSENESS = 2, 4

# Moves. More caution, the weight of a loss against a gain, gives purer and narrower rules.
HIGH_CAUTION, MILD_CAUTION = 8.0, 2.0
CAUTIONS = (1.0, 1.0, HIGH_CAUTION)  # drawn from for each change
MAX_SETBACK = 0.5  # conditions; more escapes deeper local optima, and wanders
# How changes are shared among their kinds: more for one is less for the others.
REPLACE_CHANCE, REFIT_FIRST_CHANCE = 0.5, 0.4
RELATIVE_BELOW, SEED_BELOW, GUESS_BELOW = 0.25, 0.6, 0.8  # cumulative, for a new rule's start
