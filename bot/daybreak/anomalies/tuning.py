"""The tuned numbers of detection and explanation. Each comment gives the unit, and then what the number does.

A score is a residual in standard deviations. The limit is the score at which a series signals.
`benchmarks/ablation_alerts.py` and `benchmarks/explain_accuracy.py` measure what the rules behind them are worth.
"""

from datetime import timedelta
from math import log
from typing import get_args

from daybreak.core.period import Grain

# Tests (scores.py). In each pair, the newest so many dates are added up and set against the forecast made so many
# dates ago. (1, 1) finds jumps. The others find drifts: (7, 14) checks the last week against a two-week-old forecast.
TESTS: dict[Grain, tuple[tuple[int, int], ...]] = {
    "hour": ((1, 1), (2, 2), (3, 3), (6, 6), (12, 12), (24, 24)),
    "day": ((1, 1), (2, 2), (2, 4), (3, 7), (7, 14)),
    "week": ((1, 1), (2, 2), (2, 4), (3, 7)),
    "month": ((1, 1), (2, 2), (2, 4)),
    "quarter": ((1, 1), (2, 2)),
}
FEWEST_HOURS = 1 / 3  # share of an hourly test's hours: more than this must have a value
LASTING_SHARE = 0.75  # share of a drift's mean residual that its last date must still show
COLLAPSE, COLLAPSE_WEIGHT = 1 / 8, 1.5  # share of expected, factor: dates that add up to less score this much higher
WARM_UP: dict[Grain, int] = {"hour": 168, "day": 14, "week": 8, "month": 8, "quarter": 8}  # forecasts before any alert
OPEN_SHARE = 0.2  # share of its hours: with a value in this many, an hourly series warms up in the usual time

# The usual size of residuals (noise.py)
MEMORY: dict[Grain, int] = {"hour": 1344, "day": 365, "week": 104, "month": 60, "quarter": 40}  # dates in the long run
OUTLIER = 4.0  # usual sizes: a larger residual is an outlier
OUTLIER_COUNTS_AS = 1.5  # usual sizes: what an outlier adds to the long run, so that one incident does not hide another
FIRST_VALUES = 10  # dates: how many it takes before an outlier can be told
LEAST_DEVIATION = 0.002  # log units: the floor, which makes a constant series alert on a move of about 1%
SMALL_SAMPLE = 6  # dates: a deviation learnt from n dates is widened by this over n, much as by Student's t
HOURLY_FLOOR, HOURLY_FLOOR_RATIO = 0.06, 4.0  # log units, ratio: an hourly deviation is raised to this, by at most this
SIZE_POWER = -0.5  # power of an hour's expected size: the steepest that its noise follows, as counting noise does
REGIME_MEMORY = 1 / 8  # share of MEMORY: the recent stretch in which a lasting change in noise is looked for
REGIME_RATIO = 1.5  # ratio of recent to long-run noise: ignored up to this, and taken in full from its square
SHOCK_MEMORY, SHOCK_POWER = 7, 0.25  # dates, power: how long and how much a few rough dates widen the deviation
SEASON_MEMORY, SEASON_POWER = 52, 0.6  # cycles, power: the same for a weekday or an hour that is noisier than others
SEASON_PRIOR = 8  # cycles: a weekday's or an hour's own noise gets half its weight after this many
SEASON_FLOOR = 0.5  # share of the usual noise: no weekday or hour is taken to be quieter
DENOMINATOR_MEMORY = 28  # dates: a ratio is noisier when its denominator is below its average over these

# The log scale (noise.py)
SCALE_MEMORY = 1 / 4  # share of MEMORY: the dates from which a series' level and offset are learnt
OFFSET_EVENTS, OFFSET_LEVEL = 3.0, 0.001  # events, share of the level: added before the log, so that zero is finite
MOST_OFFSET, OFFSET_ZEROS = 0.1, 10  # share of the level: the largest offset, raised by this times the share of zeros
SIGNED_SHARE, SIGNED_DATES = 0.02, 3  # share and count of dates: with this many below zero, no log is taken

# Counting noise (noise.py)
COUNT_MEMORY = 180  # dates from which dispersion and the share of zeros are learnt
SQUARED_OUTLIER = 25.0  # usual squared residuals: the most that one date adds to the dispersion
LEAST_COUNT = 0.1  # events: the least that is ever expected, so that the first one is no great surprise
DISPERSION_MARGIN = 4  # ratio: a count that is steadier than Poisson is allowed this many times its own variance...
LEAST_DISPERSION = 0.05  # share of Poisson's variance: ...and at least this much
INTERMITTENT_ZEROS = 0.02  # share of open, ordinary dates: with this many zeros, a sum is taken to be a few sales

# Limits (monitor.py)
SERIES_SENSITIVITY = 2.0  # false incidents a year, for a series that is monitored by itself
TAIL_START = 2.7  # score: on quiet data, some test passes it on a given side on one date in a hundred
TAIL_SCALE = 0.45  # score: each further step of this size is passed e times less often
OVERLAP_RELIEF = 0.3  # score, times the log of its hours: a sum's limit is lower, as overlapping sums pass it together
LOWEST_LIMIT: dict[Grain, float] = {"hour": 2, "day": 2, "week": 2.5, "month": 2.5, "quarter": 2.5}  # score, always
HARMFUL_SHARE = 0.9  # share of the false-alarm rate that goes to bad news, which costs more to overlook
TOTAL_SHARE = 0.5  # share of the false-alarm rate that goes to a total. Its segments divide the rest
WELCOME_DRIFT = 1.25  # limits: the score that a drift in the good direction needs, since slow growth is seldom news
GUMBEL_MEMORY, GUMBEL_WARM_UP = 1 / 2, 1 / 10  # shares of MEMORY: the most and fewest dates that set segments' limit

# Incidents (lifecycle.py, incident.py, causes.py)
STILL_ABNORMAL = 0.7  # limits: the score from which a date of an open incident is still abnormal
NORMAL_SCORE = 2.0  # score: below it, a value is back to normal
GOES_ON_SHARE = 0.75  # share of an hourly drift's opening gap: with this much left, an hour is still abnormal
RECOVERED_SHARE = 0.5  # share of the opening residual: the most that a recovery may leave
SEVERE_RATIO = 2.0  # ratio: a harmful move to this many times the expected value, or to one over it, is severe
ESCALATION = 2.0  # ratio of a residual to the one last announced, from which the incident escalates
QUIET_DATE = 0.2  # share of the incident's expected value: a date that expects less, like a closed day, is no recovery
RECOVERY_WAIT = timedelta(hours=6)  # how long an hourly series must stay normal, so that its incident does not flap


def _by_grain(*days: int) -> dict[Grain, timedelta]:
    return dict(zip(get_args(Grain), map(timedelta, days), strict=True))


# Days, for each grain from hours to quarters. Two months are 59 to 62 days, and a quarter is 89 to 92.
ACCEPT_AFTER = _by_grain(3, 3, 14, 28, 89)  # how long a harmless shift stays open
EXPIRE_AFTER = _by_grain(14, 14, 28, 59, 89)  # how long a harmful shift stays open
KEEP_BASELINE = _by_grain(1, 7, 21, 62, 92)  # how long the old forecast is used after a recovery from several bad dates
AFTERMATH = _by_grain(2, 14, 56, 123, 184)  # how long after an incident or an event a move may be due to it
SAME_CAUSE_WITHIN = timedelta(days=1)  # incidents that open this close together may share a message

# Holidays and events (occasions.py, scores.py). An allowance is the largest move that an occasion accounts for.
HOLIDAY_ALLOWANCE = log(2.5)  # log units: for a holiday's first time, a fall of 60%. No larger move is ever widened
MAJOR_ALLOWANCE = log(10)  # log units: for the first time of a major holiday such as Christmas, a fall of 90%
EVENT_ALLOWANCE = log(4)  # log units: for a declared event, a fall of 75%
OCCASION_MARGIN = 0.5  # share of a move: how much further an occasion may go than it has gone before
LARGEST_MOVE = log(1000)  # log units: what a fall to zero counts as
EVENT_DAYS = 3  # days, or longer dates: the latest, whose median move shows what an event is doing
EVENT_SCORE = 2.0  # score from which a declared event is taken to have moved a series

# Suppression rules (suppression.py)
FEWEST_CASES = 20  # cases in a ratio's denominator: a segment with fewer is too small to judge
LEAST_GAP = 0.005  # share of the total: a segment's smaller gap does not matter...
LEAST_GAP_OF_MEAN = 0.2  # share of the mean segment of its dimensions: ...unless it is this large
BAND_OVERRULED = 1.5  # limits: a jump with this score alerts even inside its band
OWN_MOVE = 0.4  # share of a residual that must also show against the series' own earlier values
WEEKS_COMPARED = 3  # weeks: how many of those earlier values are looked at

# First readings and restatements (shortfall.py, restatements.py)
FEWEST_READINGS, MOST_READINGS = 3, 28  # settled dates from which the usual shortfall is learnt
LEAST_SHORTFALL, MOST_SHORTFALL = 0.005, 0.5  # shares of the final value: outside them, no allowance is made
RESTATED_SHARE = 0.25  # share of the 95% band's width: a value that changes by less is not assessed again

# Explanations: baselines (explain/baseline.py, explain/query.py)
ENGINE_HISTORY = 14  # dates: with fewer, the total's expected value is the sum of the leaves' baselines
LEVEL_DATES = 7  # dates: the fewest that set a leaf's level
PATTERN_CYCLES = 5  # weeks: how many set a segment's weekly pattern
PATTERN_PRIOR = 20  # events: a segment's own pattern gets half the weight when it rests on this many
WINSOR_LIMIT = 2.0  # standard deviations of counting noise: how far from its median a leaf's past value may count
WINSOR_EVENTS = 4  # events: added to that median first, so that a leaf which is mostly zero keeps its few events

# Explanations: the tree (explain/factors.py, explain/gap.py)
LEAST_SPREAD = 0.001  # share of a factor's forecast: the narrowest that its band is taken to be
MAIN_SEGMENT_SHARE = 0.5  # share of a gap that the main factor's segments must hold, to be named as its cause

# Explanations: the search (explain/search.py)
MAX_CAUSES = 4  # segments in one answer
MAX_DEPTH = 3  # dimensions in one cause
SHORTLIST = 20  # segments: the most that are ranked for one set of dimensions
CAUSE_SHARE = 0.15  # share of the gap: the least that one cause holds
CONTRAST = 3.0  # ratio: the causes moved at least this many times as far as the rest, or the gap is everywhere
SIGNIFICANCE = 2.0  # standard deviations: how far a cause's move must differ from that of the rest
LEAST_GROWTH = 0.1  # share of expected: counting noise is reckoned on at least this much, even in a total outage
