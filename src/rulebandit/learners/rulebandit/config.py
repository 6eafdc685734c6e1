"""RuleBandit's tuned constants, each with what it trades off.

One setting serves every task. It was chosen on the benchmark's simulated tasks and tables, on
randomly drawn rule worlds and on a dozen further tables, but not on the set-aside tasks. Each
module's formulas name the constants that they use.
"""

# The replay buffer. More rows find weaker rules, and take more memory and longer refits.
BUFFER_ROWS = 100_000
MAX_BUFFER_ROWS = 10_000_000  # that a user may ask for
BUFFER_CELLS = 4_000_000  # so a wide table keeps fewer rows
MIN_BUFFER_ROWS = 2000
KEPT_NEWEST = 0.75  # of a full buffer; more loses less evidence, and evicts more often
KEPT_OFF_POLICY = 0.2  # at most; more holds rules longer, and adapts to slow change later
KEPT_REFUSALS = 0.1  # of a full log of offers, at most; more keeps old bans sharper, and longer
OFF_POLICY_ROWS_PER_WEIGHT = 50  # likewise

# The link.
MAX_PRIOR_VARIANCE = 4.0  # of a score; more learns extreme rates sooner, and chases early noise
MIN_CURVATURE = 0.005  # more steadies scores near 0 and 1, and slows their approach
MIN_CURVATURE_OF_MEAN = 0.125  # so that the floor does not swamp rare rewards
MAX_NEWTON_STEP = 4.5  # more corrects a confident mistake sooner, and lets one row throw a score
DISPERSION_PRIOR_ROWS = 10  # more guards against an early overfit, and is slow to see low noise
MIN_NOISE_FRACTION = 0.005  # of the rewards' variance; less trusts a near-exact fit further
CEILING_FRACTION = 0.05  # of rewards that must touch the highest for it to be a ceiling
TAIL_DIVISOR = 3  # the top sqrt(n) / this are the tail; more clips less, and heeds outliers more
OUTLIER_DISTANCE = 15  # times the typical one; less leaves more to the tails, whose trees are crude
MANY_OUTLIERS, COMMON_OUTLIERS = 100, 0.02  # on a side; fewer let their noise drown the rest
DENSE_FRACTION = 0.4  # of rewards above the median, past which a heavy tail is taken for noise

# The tails. Readier splits follow where large rewards fall, and more often follow chance.
TAIL_ACTION_MARGIN, TAIL_SPLIT_MARGIN = 1.5, 4.0  # nats
MIN_TAIL_EVENTS = 5  # for a split on the context
MAX_TAIL_DEPTH = 3
TAIL_SAMPLE_ROWS = 8192  # more count a split's rows better, and cost time
TAIL_OPTIMISM = 1.0  # standard errors; more retries an unlucky action sooner
SELDOM_TAKEN = 0.1  # an action with more of the traffic will repeat a large reward unaided
CONFIRMING_TRIES, MAX_CONFIRMING_TRIES = 3, 1500  # per try so far; more pays more for a mistake

# The splits.
MAX_THRESHOLDS = 24  # a column; more place a boundary better, and slow the search
MIN_THRESHOLDS = 6
TOTAL_THRESHOLDS = 2000  # of all columns, so that a wide table's search stays quick
REBIN_FRACTION = 0.45  # of rows that are new; less refines thresholds sooner, and costs time
CROWDED_FRACTION, MIN_CROWDED_ROWS = 0.2, 200  # more of the new rows in an end bin; likewise
COVERAGE_SAMPLE_ROWS = 1000  # more measure a literal's coverage better, and cost time

# The prior on terms. A stricter prior admits less junk, and finds true terms later.
MAX_TERM_LENGTH = 8
PRIOR_COLUMN_USES = 18.0  # pseudo-counts of all columns; fewer favour the columns in use
PRIOR_TERMS_PER_LENGTH = 1.5  # fewer favour the lengths in use
PRIOR_TERMS_PER_SCOPE = 0.5  # fewer favour the scopes in use
MAX_LOG_ODDS = -2.0  # more, and terms that explain nothing would fill the model
LENGTH_DISCOUNT = 0.72  # of a long term's cost; less finds interactions sooner, with more junk
DISCOUNT_FADES_AT = 45  # terms; more lets a large model grow on
SHARED_ODDS_ONLINE = 0.05  # online, a term of all actions is easily confused with the policy
PRECISE_DISPERSION = 0.1  # but not where rewards have less noise than this
PAIR_ODDS, PAIR_DISCOUNT = 0.5, 0.82  # for pairs, where a false term also steers what is tried
ID_COST = 3.0  # nats more for an id in a longer term; less lets it stand in for attributes
IDLE_FRACTION = 0.15  # a literal that excludes fewer rows is charged; more drops true exceptions
IDLE_FLOOR = 0.001  # bounds that charge
ROOT_PRECISION = 0.1  # less frees the overall level, and conditions the regression worse
VARIANCE_PRIOR = 1.6  # pseudo-sum of squared weights; more shrinks a young model's weights less

# Proposals, for an effort of 1. More of each finds hidden terms sooner, and costs time.
RANDOM_PARENTS = 14
MODEL_PARENTS = 68
PARENTS_PER_TERM = 3
CHILDREN = 40
VARIANTS = 32
DEPTH = 3
SPLITS_OF_ROOT, SPLITS_OF_PARENT = 6, 3
# How proposals are shared among the kinds of change: more for one is less for the others.
FLIP_CHANCE, DROP_CHANCE = 0.25, 0.65  # for a parent's literal
RESCOPE_BELOW, RECATEGORISE_BELOW, SHIFT_BELOW = 0.25, 0.65, 0.8  # cumulative, for a variant
MAX_SHIFT = 4  # edges
# Residuals of one sign are grouped in so many sizes, each this part of the last. Finer groups
# make the bitsets' sums more exact, and leave more words half empty.
RESIDUAL_SIZES, RESIDUAL_RATIO = 7, 0.4

# The sampler. More passes give truer inclusion probabilities, and cost time.
BURN_IN_PASSES = 2
ONLINE_PASSES = 9
MAX_TERMS = 200  # more fit a complex world, but a reward's time grows with their square
SWAP_SCREEN, SWAP_CUTOFF = 8.0, 10.0  # nats behind, past which a rival is not weighed

# When to refit. Sooner finds terms with less regret, and costs time.
ERROR_BUDGET_OF_FORECASTS = 0.08
ERROR_BUDGET_OF_NOISE = 0.1
ERROR_BUDGET_TERMS = 400  # so many terms add the whole noise again, since their search is slow
ERROR_BUDGET_ROWS = 50_000  # so many rows double the budget
PAYOFF_RATE = 0.3  # of its moving average; more reacts sooner, and to noise too
PAYOFF_HASTE = 14  # how much a full payoff shortens the budget
PAYOFF_EFFORT = 4.5  # and widens the search
MIN_REFIT_ROWS, MIN_REFIT_DIVISOR = 3, 200  # new rows between refits: at least 3, and 1 in 200
SEARCHES_AFTER_CHANGE = 3
# A log is searched so many times, with finer thresholds before some.
STUDY_SEARCHES, STUDY_REBINS = 9, (3, 5)
STUDY_EFFORT = 1.8
STUDY_PASSES, STUDY_LAST_PASSES = 8, 60

# The experts' features. More describe a wide table, and a step's time grows with their square.
MAX_FEATURES = 256
MAX_COVARIANCE_CELLS = 2_000_000  # of all actions
FEATURE_SAMPLE_ROWS = 2048
FEATURE_DEVIATION = 0.5  # of a scaled number, which is that of an even flag
FEATURE_LIMIT = 2.0  # less blunts outliers, and flattens true tails
MIN_FLAG_FRACTION = 0.002  # less covers rare categories, and crowds out others
BASE_RELEVANCE = 0.5  # of a column that no term uses; less lets the terms choose the features
NEW_COLUMNS_FRACTION = 0.1  # that justifies fitting afresh, which forgets the older rows

# The linear expert.
SLOPE_VARIANCE = 0.8  # of the prior variance, at first; more learns strong trends, and noise
SLOPE_VARIANCE_ROWS = 100  # so many rows halve that guess
SLOPE_PRIOR_COUNT = 2  # slopes that the guess counts for
SOFTMAX_SLOPE_BOOST = 2.5  # one pass understates slopes where there is no noise
CERTAIN_SUCCESS = 0.98  # a success forecast above this is skipped; less is quicker, and cruder
MIN_GRADIENT = 0.1  # a rival with less is not updated; likewise
SOFTMAX_REACH = 6.0  # nats behind the best rival, past which one counts for nothing; likewise
REPLAY_WORK = 6e7  # bounds the pause when it is fitted afresh, and so the rows that it relearns
REPLAY_WORK_PER_ACTION, REPLAY_WORK_PER_ROW = 100, 2000
REPLAY_TRIAL_ROWS = 5000  # for an expert that has yet to show its worth

# The kernel expert. More support vectors follow finer boundaries, and each costs time at each step.
MAX_SUPPORT = 3072
MIN_SUPPORT, SUPPORT_CELLS = 500, 100_000  # with many actions: 500 + 100,000 / actions
PAIR_SUPPORT_CELLS = 10_000  # for pairs: 500 + 10,000 / candidates taken
MIN_SURPRISE = 0.03  # the least error for which a row is kept
REVISITS, MANY_SUPPORT = 2, 400  # old vectors solved again per new one; past so many, one
EVICTION_DRAWS = 8  # more evict a weaker vector, and cost time
KERNEL_DECAY = 0.25  # more is more local: finer boundaries from more rows
WIDE_WEIGHT, NARROW_WEIGHT = 0.8, 0.2  # likewise
MAX_KERNEL_VARIANCE = 3.0  # of the prior variance; more fits single rows harder
BASE_FEATURE_WEIGHT = 0.6  # less ignores the columns that other parts find useless

# The linear expert's inputs for a pair. More cross more columns; time grows with their square.
MAX_INPUTS = 224
SQUARE_WORTH = 0.5  # of a number's own, in the choice of inputs; more follows more curves
MAX_ID_FEATURES = 40  # so few ids are features too; more suit a lasting catalogue, and cost time
KIND_VARIANCE = 0.08  # of the prior variance, for each kind of input; more learns trends, and noise
# Of that, for attributes, squares, ids, relations and the context; then the first four crossed.
KIND_SHARES = (1.0, 0.05, 0.3, 0.2, 1.0, 1.0, 0.025, 0.3, 0.3)
MIN_SPREAD = 0.25  # of a kind's inputs, so that one rare flag does not get a vast variance
GROUP_PRIOR_COUNTS = (1.0, 5.0, 5.0)  # by kind, then each side's column; fewer select harder
GROUPED_NEWTON_STEPS, EVIDENCE_STEPS = 3, 2  # more converge further, and cost time
MIN_EVIDENCE_ROWS = 200  # with fewer the guess stands anyway, and one step is taken
GROUPED_WORK = 5e8  # rows times inputs squared, which bounds the pause

# The effects of ids.
EFFECT_VARIANCE = 0.015  # of the prior variance, at first; more tells ids apart, and chases luck
EFFECT_PRIOR_COUNT = 4.0  # ids that this guess counts for
MAX_EFFECT_STEP = 1.5  # more settles an extreme id sooner, and may overshoot
PLACES_PER_ID, SPARE_PLACES = 4, 512  # more hold more new ids between refits, and take memory

# The curve along an ordered attribute. Its variances are multiples of the link's prior variance.
MAX_CURVE_STEPS = 32  # more are smoother, and cost time for each candidate
CURVE_SLOPE, CURVE_BEND = 16.0, 6.0  # more follow a steeper or a more bent curve, and noise
CURVE_LENGTH = 0.3  # of the range; less bends more sharply
MIN_CURVE_STEPS = 4

# The exposure.
MIN_EXPOSURE_ROWS, EXPOSURE_ROWS = 8, 2000  # paid rows; fewer take one sooner, and by chance
MIN_UNPAID = 0.1  # of rewards; with fewer, the attribute is as well learned as any trend
FREE_UNITS = 0.01  # of the typical, for an attribute of 0; less makes its rewards outliers
EXPOSURE_GAIN = 0.4  # of the variance; more takes a looser proportion, and switches more often

# Relations. Readier tests find them sooner, and give the search more junk to weigh.
MAX_RELATIONS, NEW_RELATIONS = 24, 2  # in all, and at one refit
SCALE_TAIL, SCALE_OVERLAP = 0.1, 0.2  # of rows, and of the wider range; less compares more
RELATION_MARGIN = 1.0  # of z^2
MIN_RELATION_ROWS, MIN_RELATED_ROWS = 12, 3  # in all, and on each side of a relation
RELATION_ROWS, RELATION_CELLS = 16_000, 1_500_000  # more find a weaker one, and cost time

# The sample of sets. More judge a scorecard better, and take memory.
SAMPLED_PAIRS, SAMPLED_CELLS, MIN_SAMPLED_PAIRS = 60_000, 1_000_000, 2000
SAMPLED_SETS, MAX_SAMPLED_SET = 10_000, 200
SAMPLED_BEST = 40  # of a larger set; more show the choice better, and fewer its alternatives
MIN_SAMPLE_RATE = 1 / 32  # less spans a longer past
MADE_UP_SET = 10  # candidates for each context, where no set was heard of
MARKS = 8192  # explored pairs; more outlast a longer wait for rewards

# Stacking.
MIN_RULES_WEIGHT = 0.04  # more keeps the terms in play, and dilutes a better expert
FIRST_RULES_WEIGHT = 0.5
FIRST_PAIR_WEIGHTS = (0.2, 0.6, 0.2)  # of the rules, the linear expert and the kernel
FIRST_WEIGHT_VARIANCE, WOKEN_WEIGHT_VARIANCE = 0.05, 0.01  # more adapts sooner, and is noisier
WEIGHT_DIFFUSION = 2e-5  # the variance that each error adds; likewise
CENTRED_STEPS = 10_000  # sooner steadies the forecasts' level, and hampers early learning
MIN_LINEAR_WEIGHT, MIN_KERNEL_WEIGHT = 0.05, 0.1  # to stay awake; more is quicker, and cruder
MIN_SAVING = 0.5  # of squared error, for any expert to stay awake; likewise
PROOF_ROWS, MAX_PROOF = 5000, 2.0  # plus a standard error for each 5,000 rows, up to 2
TRIAL_STEPS = 1000  # that woken experts get; more is fairer to slow learners, and costs time
MAX_REST_BUFFERS = 10  # the longest sleep; likewise
PAIR_REST = 2  # times as long, since a trial costs time for every candidate
MIN_EXPERT_ROWS = 8

# Exploration. Each constant buys a chance of a better action with reward now.
SHARPNESS = 3.5  # more is greedier
SHARPNESS_DECAY, SHARPNESS_ROWS = 0.17, 100  # more explores longer
EXCLUSIVE_SHARPNESS = 2.7  # more is greedier where one action's success is the others' failure
EXCLUSIVE_WIDTH = 0.4  # how far the log of the actions' total may be from 0 for that
SIGNAL_PRIOR_ROWS, MIN_SIGNAL_FRACTION = 20, 0.01  # more assumes that actions differ for longer
MOMENT_STRIDE = 4  # steps between samples of the scores; more is quicker, and noisier
UNTRIED_VARIANCE = 0.5  # for an action seldom tried inside a term; more explores there
HEADROOM_PRECISION, HEADROOM_TRIES = 0.5, 8.0  # less and more explore for hidden terms
GAP_WEIGHT, FLOOR_GAP_WEIGHT = 4.0, 80.0  # the two inverse-gap rates; more is greedier
OPTIMISM = 2.5  # standard deviations of the linear expert
LINEAR_VARIANCE = 0.2  # of the linear expert's own, since optimism explores too
MIN_LINEAR_FRACTION = 0.2  # of the weight, under which the linear expert does not steer
OWED_ODDS, MAX_OWED_TRIES = 0.25, 200  # more judges a new action sooner
VIGILANCE = 0.003  # of the reward, spent for ever on trying the others; more notices a rise sooner
VIGILANCE_STEPS = 10_000  # by which it is half spent; a young agent explores enough anyway
MIN_VIGILANCE_ODDS, AFFORDABLE_LOSS = 0.005, 10  # of those within so many deviations of the noise
MOSTLY_NOTHING = 0.9  # of rewards that are 0, past which no loss can be judged against them
MAX_VIGILANCE_ODDS = 0.015  # of all the others, where they cost next to nothing
TRICKLE = 0.002  # of traffic, once rows have been forgotten, so that evidence is renewed

# Exploration among candidates.
VARIETY_ROWS = 2000  # more count a larger catalogue, and cost time
SET_SHARPENING, CHANGE_SHARPENING = 0.75, 4.25  # more are greedier: always, and where sets change
EXPERTS_CHANGE = 0.4  # the least change, where experts carry the weight and there is no curve
SET_AGEING, CHANGE_AGEING = 2.0, 10.0  # more lower the floor under the odds, always and there
FLOOD = 3.0  # a set so many times larger than all that were taken counts as changing too
USUAL_SET = 20  # a larger one gets no more of that floor in all
RULES_OPTIMISM, LINEAR_OPTIMISM = 0.1, 0.8  # standard deviations
KEPT_OPTIMISM = 0.8  # more of the rules', where sets stay the same
CHANGE_VIGILANCE = 0.6  # the part of it that changing sets do without
SET_LINEAR_VARIANCE = 0.05  # of the linear expert's own, since optimism explores too
WELCOME_ODDS = 0.06  # of all new ids together; more judges each sooner
WELCOME_TRIES = 12.0  # more judge each better
WELCOME_ROWS = 2000  # by which those odds are half grown; a young agent explores enough anyway
LEAST_KEPT = 0.03  # the part of them that is left where sets always change
CROWD = 8.0  # more lets many rivals, new ones too, take more of the traffic

# Drift. Readier tests adapt sooner, and more often probe or forget for nothing.
MIN_DRIFT_ROWS = 300  # with fewer, there is little to unlearn
CUSUM_THRESHOLD = 9.0  # nats
CUSUM_SHIFT = 0.25  # the fall in score to look for, in prior standard deviations
MIN_CUSUM_SLOPE = 0.02  # keeps some slack where success is all but certain
THRESHOLD_DECAY = 0.8  # at each refit, after it has doubled for a probe that proved nothing
BIAS_DIVISOR, PROBED_BIAS_DIVISOR = 2, 16  # the latest rows, 1 in so many, that set the normal
PROBE_ODDS = 0.6  # of all the other actions together
MIN_PROBE_STEPS, MAX_PROBE_STEPS = 100, 10_000
PROBE_STEPS_PER_RUN = 2  # the longer a fall took to show, the longer its cause will
PROBE_CLEAR_Z, MIN_PROBE_ROWS = 3.5, 5  # the leader's distance from the rest that ends it early
MAX_PROLONGED = 3
CHANGE_Z = 5.0  # standard errors that prove a change
ALARM_Z, PROLONGED_Z = 1.0, 0.7  # what an alarm and each earlier probe count for
SUSPICIOUS_CHANGE_Z, SUSPICIOUS_UPSET_Z = 2.5, 1.0  # that prolong a probe
# The most of the leaders' forecast edge that an upset may leave: at first, and in a third probe.
EDGE_LEFT, MEASURED_EDGE_LEFT = 0.1, 0.4
SHORTFALL_Z = 3.5  # of the leaders' fall that no term explains
CHANGE_TEST_DIVISOR = 12  # new rows, 1 in so many, that call for a test
LEVEL_BLOCK_ROWS = 50  # that share a level; fewer follow seasons, and hide short changes
CHANGE_POINT_RATIO = 0.8  # between the distances of candidate points from the end
MIN_TESTED_CODE = 0.3  # a term with less bearing on an action is not tested on its rows
VARIANCE_FLOOR = 0.25  # rows' worth, against false alarms where successes are rare
RISE_SHIFT = 0.7  # the rise in score to look for, in prior standard deviations
RISE_WARNING, RISE_ODDS = 3.5, 0.1  # nats past which an action has at least these odds
RISE_THRESHOLD, MAX_RISE_STEP = 16.0, 2.0  # nats, in all and from one row
RISE_Z = 4.5  # standard errors that prove a rise
MAX_SEPARATION = 0.85  # a column's AUC for rows after a change against those before
CLOCK_CORRELATION = 0.95  # of a column's bins with time
OWN_TRAFFIC = 0.3  # of the way from a random log's greedy fraction to 1
MIN_DRIED_UP = 60  # unlike rows, of which a quarter of the buffer would hardly have none by chance
FEW_VALUES = 4  # a column with no more may as well change with time, as a version does
SORTED_SEPARATION, SORTED_ENDS = 0.75, 10  # the same, for a batch's last tenth against its first
MIN_SORTED_ROWS, SORTED_SAMPLE_ROWS = 1000, 4096  # a smaller batch cannot mislead a refit for long
SORTED_CORRELATION, SORTED_PRIOR_ROWS, SORTED_ROWS = 0.25, 25, 20_000  # of successive errors

# The policy and explanations. Higher prices give shorter, rougher rules.
POLICY_ROWS = 24_000
PRICE_OF_ERRORS, PRICE_OF_NOISE = 0.12, 0.35  # standard errors that a condition must add
NOTABLE_EFFECT = 0.05  # prior standard deviations
NOTABLE_TAIL = 0.02  # of the rest of the reward
SHOWN_EFFECTS = 8

# Bans. Readier tests keep a policy out of them sooner, and more often take bad luck for one.
BAN_MARGIN = 4.0  # nats
STRAY_OFFERS = 0.05  # of the usual rate, that a ban may hold; more takes a scarce action for banned
SHORTEST_BAN_WINDOW = 128  # offers; fewer drop an action sooner, and for a briefer outage
MISSED_OFFERS = 7  # that the usual rate would have given, before an action is dropped everywhere
LIFTING_OFFERS, LIFTING_WINDOW = 5, 20  # fewer bring it back sooner, and for a few stray calls
