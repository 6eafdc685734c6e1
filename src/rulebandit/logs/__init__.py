"""Learn and evaluate policies from logs of past decisions.

`analysis` runs on these parts, each of which imports only from those before it:

    reading       files or frames in, checked rows out; `vowpal` parses Vowpal Wabbit's formats
    estimation    cross-fitted off-policy estimates, with intervals
    spaces        what differs between named actions and candidates; later steps ask one of these
    selection     rules kept to what was allowed, and rid of those that owe their place to luck
    diagnostics   tests of the log's design, and of whether it can support a claim
    verdict       what to use and what it is worth, in figures and in words

`tuning` holds the constants that were chosen by judgement or by simulation.
"""
