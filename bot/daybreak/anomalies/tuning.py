"""The tuned numbers of detection and explanation."""

from datetime import timedelta

SERIES_SENSITIVITY = 2.0
"""False incidents a year for a series that is monitored by itself."""
SAME_CAUSE_WITHIN = timedelta(days=1)  # incidents that open this close together may share a message

# Explanations: baselines (explain/baseline.py, explain/query.py)
ENGINE_HISTORY = 14  # dates: with fewer, the total's expected value is the sum of the leaves' baselines
LEVEL_DATES = 7  # dates: the fewest that set a leaf's level
PATTERN_CYCLES = 5  # weeks: how many set a segment's weekly pattern
PATTERN_PRIOR = 20  # events: a segment's own pattern gets half the weight when it rests on this many
WINSOR_LIMIT = 2.0  # standard deviations of counting noise: how far from its median a leaf's past value may count
WINSOR_EVENTS = 4  # events: added to that median first, so that a leaf which is mostly zero keeps its few events

# Explanations: the search (explain/search.py)
MAX_CAUSES = 4  # segments in one answer
MAX_DEPTH = 3  # dimensions in one cause
CAUSE_SHARE = 0.15  # share of the gap: the least that one cause holds
ANSWER_SHARE = 0.5  # share of the gap: the least that the causes hold together
CONTRAST = 3.0  # ratio: the causes moved at least this many times as far as the rest, or the gap is everywhere
SIGNIFICANCE = 2.0  # standard deviations: how far a cause's move must differ from that of the rest
DIMENSION_PENALTY = 0.3  # log-likelihood: what each dimension of a cause must add
STRAY_LEAVES = 0.001  # share of leaves that move for reasons of their own, which bounds what one leaf can prove
LEAST_GROWTH = 0.1  # share of expected: counting noise is reckoned on at least this much, even in a total outage
