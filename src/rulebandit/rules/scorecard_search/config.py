"""The scorecard search's tuned constants, each with what it trades off."""

# Costs. Higher ones give shorter scorecards that give up more reward.
CONDITION_COST = 0.0025  # as a share of the stake
USUAL_RULES, MAX_RULES = 20, 40  # without a limit from the caller, and with one

# The stand-in for the objective.
# One search is run for each of these losses, in stakes, from the softest targets to the sharpest.
# Soft ones give the truest weights, and sharp ones spend no rules on candidates that never win.
TARGET_REGRETS = (0.15, 0.01)
GROWTH_DISCOUNT = 0.5  # of a condition's cost; less leaves more for the true objective to judge
RIDGE = 1e-5  # keeps weights finite where a rule decides alone
NEWTON_STEPS, MAX_STEP = 4, 3.0

# Ids that come and go.
TURNOVER = 0.1  # less takes a catalogue with a few changes for a stream
END_SHARE = 0.125  # of the sets, at each end of the sample
CHANCE_SQUARED = 12.0  # about 2 log(conditions tried); less lets the ids' luck earn rules

# Points.
MAX_POINTS = 20  # more follow the weights more closely, and are harder to add up
MAX_DISTORTION = 0.05  # of a weight by rounding, for which smaller points are still preferred
ROUNDING_LOSS = 0.25  # conditions that smaller points may give up
ADJUSTMENT_COST = 0.25  # conditions that a rule must earn by leaving the stand-in's choice for it
POINT_STEPS, THRESHOLD_STEPS = (1, 3, 8), (1, 2, 4)  # that it may move by; the latter in bins

# What is searched, and how long. More of each finds better scorecards, and costs time.
SEARCH_PAIRS, SEARCH_SETS = 32_000, (300, 6000)  # with the fewest and the most sets
BINNING_PAIRS = 8000
OTHER_COLUMNS = 64  # beside those of the model's terms
MAX_SEEDS = 40
THRESHOLD_SPLITS, CATEGORY_SPLITS = 3, 12  # of each column, from which a new rule may start
STARTS = 3  # that are improved for each new rule
MAX_CLIMB_STEPS = 6
MAX_SWEEPS = 3  # over all rules, under the true objective
REMEMBERED_RULES = 256  # whose covers are kept, at a bit for each pair
PATIENCE = 3  # new rules that may bring nothing
MAX_REFITS = 4  # of the weights, for simplifications that do not pay without, in one sweep
REFIT_WITHIN = 3.0  # times its saving: a simplification that loses less is tried with new weights
