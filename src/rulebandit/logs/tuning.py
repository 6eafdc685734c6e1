"""The constants that were chosen by judgement or by simulation, and what each trades off."""

# Reading

# Rows are hashed into buckets, which are the independent units of every fold and interval. More
# give intervals more degrees of freedom, and take memory for each action and rule.
BUCKETS = 4096
# The most that is learned from. More finds weaker rules, and takes time and memory.
SAMPLE_ROWS, SAMPLE_CELLS = 400_000, 25_000_000
# A column is taken for the decision's time only if at most this fraction of it is blank and, unless
# its name says so, the rows follow it this closely. Looser values bar more true attributes from
# rules, and stricter ones let more drift pass for personalisation.
TIME_BLANKS, TIME_ORDER = 0.01, 0.9
# A table looks long if a column parts it into sets of at least so many rows on average, and this
# fraction of the sets have one marked row. Looser values stop more logs that are not long.
LONG_ROWS, LONG_SHARE = 1.8, 0.9
CERTAIN = 0.999  # a probability that may be 1, but for rounding

# Estimation

# The candidate places for a change in the split. More place it better, at the square of the time.
SPLIT_BLOCKS = 128
# Rewards that rise, or fall, under this fraction as often as chance has it are sorted. Higher knows
# more sorted files, and overlooks a changing split in more logs with a strong trend.
SORTED_REWARDS = 0.1
# With more folds, each fold's policy is nearer to the returned one, and the lift is understated
# less. Each costs a fit, so all folds together get a budget of cells, in which a row counts as at
# least so many: large logs get fewer folds, and lose little by it.
MAX_FOLDS, FOLD_CELLS, MIN_ROW_CELLS = 5, 40_000_000, 40
# Fixed actions within so many standard errors of the best count as its rivals in Bonferroni's
# rule. More is safer against the winner's curse, and widens intervals.
RIVAL_ERRORS = 3
# Multiplies the correction for skew. A sample that misses the rare large rewards understates the
# skew as well, so 1 covers too seldom; more costs power.
SKEW_FACTOR = 2
# The propensity model's training pairs, and the other actions shown with each row. More of either
# fits closer, and slower.
PROPENSITY_PAIRS, NEGATIVE_SAMPLES = 200_000, 3
# Likewise among candidates, where a pair takes longer. One part in so many, and at most so many
# decisions, are held back from that model to calibrate it.
CHOICE_PAIRS, CALIBRATION_PARTS, CALIBRATION_DECISIONS = 60_000, 5, 5_000
# An estimated propensity under this fraction of the action's overall share counts as no support.
# Lower keeps more rows, with larger and less certain weights.
TRIMMING = 0.05
# The rows for the regressions behind the weights. More leave less noise in them, and take longer.
WEIGHTING_ROWS = 30_000
# Weights whose logarithms have a smaller standard deviation are not used. The confounding that this
# lets through is at most so many standard deviations of the reward.
EVEN_WEIGHTS = 0.02
# The chance, in each of two families of tests, of weighting a log that does not need it. Higher
# mends slighter confounding, and more often gives up precision for nothing.
NEEDLESS_WEIGHTING = 0.01

# Selection

# A rule is in doubt unless the fold models give its action to this fraction of its rows, and is
# then dropped unless that loses so many standard errors. Higher values of either drop more junk,
# and more rules that are true but weak.
STABILITY, PRUNING_ERRORS = 0.4, 1.5
# Likewise for a rule's lead in ranks, and for the loss that keeps a rule without such a lead.
RANK_LEAD, ERRORS_AGAINST_RANKS = 0.5, 2.5
# A scorecard keeps what the fold models side with to this extent. Higher drops more junk and more
# true rules; at 1, pruning cost a sixth of the lift from an adaptive logger's log.
FOLD_SUPPORT = 0.6
# How often a large log's policy is learned again with so many more of the rows that did not allow
# it. More find more rare bans, and more often take stock-outs on a few rows for one.
CONFINING_ROUNDS, SHOWN_BREACHES = 3, 100
# Where no action was always allowed, a policy may be refused on this fraction of the rows. Higher
# stops fewer logs with stock-outs, and passes more bans by a column outside the context for them.
MAX_STOCK_OUTS = 0.15

# Support: stricter values withhold more true claims, and looser ones let through intervals that
# do not cover.

MIN_EFFECTIVE_ROWS = 30  # behind each action that is compared
MIN_EVENTS, MIN_EVENTS_PER_ACTION = 30, 10  # rewards that differ from the commonest one
MIN_GROUPS = 10
MIN_BASELINE_SUPPORT = 0.5  # the fraction of rows on which the best fixed action had a chance
# A lack of support counts past this fraction of the rows, and past so many standard errors.
SUPPORT_SLACK, SUPPORT_ERRORS = 0.05, 4
MIN_CHOICES = 1.1  # a logger with fewer possible actions on a mean row is deterministic
# An effective sample size under these fractions of an even split's is blamed on overlap: in an
# obstacle, and in a caution.
OVERLAP_BLAMED, OVERLAP_NOTED = 1 / 3, 1 / 5

# Diagnostics: stricter values refuse more sound logs, and looser ones pass more faulty ones.

FALSE_ALARMS = 1e-3  # the chance that a family of balance tests fails on a sound log
SLIGHT_EXCESS = 0.1  # a smaller excess of weight is passed over, however many rows show it
RECHECKED_EXCESSES = 20  # for each column, the most that are tested again among buckets
# The most cells of candidates that are tested. More find a rarer leak, and take more memory.
BALANCE_CELLS = 20_000_000
# The largest weight, as a multiple of an even one, in the search for what propensities leave
# unexplained. Larger hides less of that behind the logger's own taste, and is noisier.
SEARCH_WEIGHT = 10
# A logger of candidates is watched for change over so many blocks, and one under this fraction is
# passed over. More blocks see briefer changes; a lower fraction mistakes more misfit for change.
STEADY_BLOCKS, SLIGHT_CHANGE = 16, 0.25
# So many rows, rewarded at this rate, make the column that picks them look like an outcome.
TELLTALE_ROWS, TELLTALE_RATE = 50, 0.99
# So does explaining this fraction of the rewards' variance, in a column that nobody named.
GIVEAWAY = 0.95
# A column is the chance of treatment if, read so, it is calibrated within so many standard errors,
# in each of so many bins.
CALIBRATION_ERRORS, CALIBRATION_BINS = 3.5, 10
# A changing split matters if it moves an action's mean by its standard error, and by this fraction
# of the spread between the actions.
SLIGHT_SHIFT = 0.1
# A change in the effect counts past so many standard errors. Lower notices smaller changes, and
# more often throws away the earlier rows for nothing.
DRIFT_ERRORS = 3.5
