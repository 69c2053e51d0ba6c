"""The tuned numbers of the default engine and the named models. Each comment starts with the unit.

A "date" is one step of the series' grain. A "MAD" is the running mean absolute residual of the stage in hand.
A memory of n gives the newest value a weight of 1/n. `benchmarks/ablation_forecast.py` measures what each rule gains.
"""

from typing import NamedTuple

from daybreak.core.period import Grain


class GrainTuning(NamedTuple):
    seasons: tuple[int, ...]  # dates: the seasonal periods, shortest first
    week: int  # dates: the length of a week whose parts can be closed, or 0
    warm_up: int  # dates: those that pass before a season is known; months cannot wait for theirs
    anchors: tuple[int, ...]  # dates: the leads at which residuals are tracked; other leads interpolate
    year_windows: tuple[int, int] | None  # dates: running medians that split a year into sharp, medium and slow parts
    level_windows: tuple[int, int]  # dates: running medians that give the recent level and the long-run level
    shift_run: int = 3  # dates: this many outliers in a row on one side are a level shift
    alphas: tuple[float, ...] = (0.03, 0.08, 0.2, 0.5)  # share of a residual that each filter's level takes
    season_gains: tuple[float, ...] = (0.03,)  # shares of a residual that the usual index of each season takes
    band_memories: tuple[int, int, int] = (400, 40, 6)  # dates: those of the bands' long, medium and short MAD


GRAINS: dict[Grain, GrainTuning] = {
    "hour": GrainTuning(
        (24, 168), 168, 24, (1, 4, 24, 72), None, (25, 337), 12, (0.002, 0.006, 0.02, 0.2), (0.03, 0.1)
    ),
    "day": GrainTuning((7,), 7, 7, (1, 4, 14, 60), (11, 49), (15, 141)),
    "week": GrainTuning((), 0, 1, (1, 3, 8, 20), (3, 13), (5, 27), band_memories=(60, 12, 3)),
    "month": GrainTuning((12,), 0, 1, (1, 2, 4, 8), None, (3, 13), band_memories=(50, 12, 3)),
    "quarter": GrainTuning((4,), 0, 1, (1, 2, 4, 8), None, (3, 9), band_memories=(50, 12, 3)),
}
MIN_HISTORY: dict[Grain, int] = {"hour": 24, "day": 7, "week": 4, "month": 4, "quarter": 4}  # values for any forecast
MAD_CLIP = 3.5  # MADs: the most that one residual counts for when a MAD is updated
MAD_START = 4  # residuals: a MAD clips nothing, and finds no outlier, until it has seen this many
ABSURD_SPANS, ABSURD_RATIO = 3, 20.0  # times MIN_HISTORY, ratio: so early, a value this far above all others is ignored
Z_CLIP = 3.0  # MADs or standard deviations: the cap on a standardised value in a running mean or a correlation

# Transform and closures (profile.py)
SMALL_COUNT = 5  # events: a smaller count is too coarse for logs
SMALL_SHARE = 0.06  # share of recent values: with this many small counts or zeros, a series leaves the log scale
PROFILE_MEMORY = 100  # values: the memory of that share, and how long a negative value rules out any transform
SIZE_MEMORY = 28  # values: the memory of the typical non-zero value
LOG_FLOOR = 0.01  # share of the typical value that stands in for zero on the log scale
CLOSURE_RELIABILITY = 0.8  # share of dates called closed that must be zero, and of those called open that must not
CLOSURE_WEEKS, CLOSURE_DATES = 14, 50  # weeks, dates: the memory of both shares is the longer of these
SPARSE_PRIOR = 0.3  # dates: a new series counts as having had this many zeros
STOP_DAYS, STOP_CHANCE = 3, 1e-3  # days, probability: a run of zeros this long and this unlikely is a stop
TREND_LIMIT, BAND_LIMIT = 2.0, 5.0  # natural logs: the furthest that a trend and a band reach on the log scale

# Seasons (seasons.py)
FAST_SEASON_GAIN = 0.4  # share of a residual that the recent seasonal index take
SEASON_MEMORY, SLOT_MAD_GAIN = 8, 0.2  # periods, share: how fast the MAD of all slots and of one slot adapt
SEASON_SHRINKAGE = 1.5  # squared MADs: the noise variance for which indices are shrunk towards zero
BREAK_RUN, BREAK_SIZE = 4, 5.0  # residuals, MADs: a slot's index jumps after this many in a row of this size
BREAK_RATIO = 1.5  # ratio: the most by which those residuals may differ

# Holidays and events (holiday_*.py). A prior is (standard deviation, mean). A `rest` coefficient is the share of
# the way to a weekend day's level. A `plain` one is in units of the series' variation, which the next line defines.
VARIATION_MADS, VARIATION_SEASONS = 2.0, 0.5  # MADs, seasonal standard deviations: added in quadrature
PRIORS = {
    "any holiday": {"rest": (0.4, 0.3), "plain": (0.3, 0.0)},
    "holiday": {"rest": (0.5, 0.0), "plain": (0.5, 0.0)},
    "next to holiday": {"rest": (0.35, 0.0), "plain": (0.2, 0.0)},
    "between holidays": {"rest": (0.2, 0.15), "plain": (0.2, 0.0)},
    "event": {"plain": (4.0, 0.0)},
    "working weekend": {"rest": (0.4, 0.7)},
    "fast": {"plain": (2.0, 0.0)},
    "around feast": {"plain": (0.2, 0.0)},
    "edge of month": {"plain": (0.03, 0.0)},
    "edge at weekend": {"rest": (0.01, 0.0)},
}
DORMANT = ("around feast", "edge of month", "edge at weekend")  # the terms that most series do not react to
WAKING = 3.0  # MADs: a dormant term gets a wide prior after residuals this large, on one side, twice in a row
WOKEN_REST, LEAST_DAY_SHARE = 0.5, 0.1  # that prior for a `rest` term; the least share that a surprise is divided by
FEAST_SPANS = {  # (group, first day, last day), in days from the feast, as in the regressors of X-13ARIMA-SEATS
    "Easter": (("around feast", -7, -1), ("around feast", 0, 0), ("around feast", 1, 7)),
    "Lunar New Year": (("around feast", -14, -1), ("around feast", 0, 6), ("around feast", 7, 14)),
    "Diwali": (("around feast", -14, -1), ("around feast", 0, 6)),
    # Ramadan has 29 days or 30, so the first of these has a term of its own.
    "Eid al-Fitr": (("fast", -30, -1), ("fast", -30, -30), ("around feast", -10, -1), ("around feast", 0, 6)),
}
REST_DAY_WORTHS = (1.0, 0.55, 0.1)  # working days: what a day of rest may add to a week, a month or a quarter
EVIDENCE = 0.5  # power of its likelihood by which each of those is weighted
CLOSE_HOLIDAYS = 7  # days: holidays at most this far apart, like Christmas and New Year, affect the days between
EVENT_ONSET = 7  # days: the start of an event, which the season does not learn from
SPECIAL_NOISE = 2.0  # MADs: the standard deviation of a special date's noise
SURPRISE = 2.0  # standard deviations: a larger residual is put down to that one holiday, not to all holidays
FIRST_SURPRISE, LATER_SURPRISE = (1.0, 0.1), (0.1, 0.25)  # shares of its square added to (effect, noise) variance
PRIOR_SCALE_RATE = 0.3  # per holiday: how fast the priors of unseen holidays adapt to how much the series reacts
PRIOR_SCALE_AIM = 0.55  # standard deviations: the mean absolute residual on holidays that they adapt towards
PRIOR_SCALE_RANGE = (0.15, 1.5)  # factors: the limits of that adaptation
BASELINE_GAIN = 0.4  # share of a residual that the baseline takes
BASELINE_CLIP, BASELINE_START = 2.5, 7  # MADs, dates: the largest residual that it follows, after its first dates
SPECIAL_DOUBT = 1.5  # standard deviations of a special date's effect that the filters add to its MAD

# Drivers (drivers.py). A prior is a standard deviation, in typical moves of the series for one of the regressor.
DRIVER_PRIOR, CARRY_OVER_PRIOR, WEEKDAY_DRIVER_PRIOR = 0.5, 0.2, 0.3
CARRY_OVERS = (0.0, 0.5, 0.85)  # shares of earlier dates' values that each carry-over regressor keeps from date to date
DRIVER_CHANCE = 6.0  # chi-squared: a group of regressors counts by the share of its evidence that is above this
DRIVER_LEVEL_GAIN, DRIVER_SEASON_GAIN = 0.15, 0.1  # shares of a residual that the smoother takes off both sides
DRIVER_MEMORY, DRIVER_SWEEPS = 500, 8  # dates, and sweeps of coordinate descent on each
DRIVER_CLIP = 10.0  # MADs: the most that one move of the series counts for in its typical move
DRIVER_RANGE = 0.03  # share of a driver's values at each end that lie outside its usual range
EXTRAPOLATION_DOUBT = 0.4  # share of the effect beyond that range that is its standard deviation
UNPLANNED_KEPT = 0.6  # share of a forecast that is left however far unplanned values fall beyond that range

# Monthly, yearly and other cycles (cycles.py)
CYCLE_PERIODS = (8, 65)  # days: the shortest and the longest period searched for
CYCLE_SIGMAS = 3.0  # standard errors above zero that a period's autocorrelation must reach
CYCLE_MEMORY, CYCLE_MAD_MEMORY = 200, 60  # days: the memory of the autocorrelations, and of the MAD that scales them
CYCLE_WINDOW = 15  # days: the running median that is taken off before cycles are looked for
CYCLE_REPEATS, YEAR_REPEATS = 8, 5  # repeats: how many earlier cycles and years the median takes in
MONTH_WEIGHT, CYCLE_WEIGHT = 0.0, 0.45  # prior coefficients of the day of the month, and of the period found
WEEKDAY_WEIGHT, DATE_WEIGHT, SPELL_WEIGHT = 0.1, 0.05, 0.35  # the same for last year's weekday, date and weeks
CLEAR_SHAPE, CLEAR_WEIGHT = 4.0, 0.8  # MADs, prior coefficient: a shape this large has a coefficient of its own
WEIGHT_PRIOR, WEIGHT_MEMORY = 30, 450  # dates: what a prior coefficient is worth (a clear one's, twice), and memory
MOST_WEIGHT = 1.3  # coefficient: above 1, because a median with a zero in it understates the shape
SEEN_ONCE_CLIP, SHAPE_MAD_MEMORY = 2.0, 100  # MADs, dates: the cap on a shape that came only once, and its MAD's memory
DRIFT_YEARS, DRIFT_LAG = 4, 3  # years averaged for the slow yearly drift, and dates by which a filter's level lags
MONTH_END = 25  # day of the month: later days line up by their distance from the month's end

# Level and trend (filters.py)
TRANSIENTS = ((0, 0), (0.3, 0.5), (0.7, 0.4), (0.2, 0.94), (0.5, 0.94), (1, 0.88))  # (κ / (1 − α), ρ), for each α
TREND_FILTERS = (  # (α, β, φ, κ, ρ)
    (0.05, 0.0005, 0.995, 0, 0),
    (0.05, 0.0005, 0.995, 0.3, 0.8),
    (0.12, 0.002, 0.995, 0.5, 0.5),
    (0.3, 0.005, 0.995, 0, 0),
    (0.7, 0.007, 0.995, 0, 0),
    (0.3, 0.03, 0.9, 0, 0),
    (0.9, 0.1, 0.85, 0, 0),
    (0.5, 0.1, 0.99, 0, 0),
)
SPARSE_ALPHAS = (0.015, 0.03, 0.06)  # shares: slow only, since absolute loss would favour fast levels near zero
SPARSE_MAD = 2.0  # typical non-zero values: the least MAD by which a sparse series' outliers are judged
SPARSE_LEVEL_HOURS, SPARSE_SHAPE_DAYS = 168, 56  # hours, days: the memory of a sparse hourly level, and of its factors
SPARSE_SHAPE_PRIOR, SPARSE_CLIP = 1.0, 8.0  # typical non-zero values: a factor's prior, and the cap on one hour
MAD_MEMORY, WARM_UP_WORTH = 30, 4  # dates: the one-step MAD's memory, and the most that the warm-up counts for in it
OUTLIER, WILD_OUTLIER = 2.0, 8.0  # MADs: where outliers begin, and where a lone one says nothing of the next date
REDESCENT = 0.3  # power: a lone outlier at k times the limit is clipped to the limit over k to this power
NEW_RUN_RATIO = 2.5  # ratio: an outlier this many times the smallest of a run starts a new run
RETURN_WITHIN = 28  # dates: a return to the level before so recent a shift is adopted at once
LOSS_MEMORY, LOSS_WEIGHT = 500, 10.0  # dates, log weight per MAD: the memory of a filter's mean loss, and its cost
LOSS_CLIP, LOSS_MAD_MEMORY = 4.0, 100  # MADs, dates: the most that a date's loss counts for, and its MAD's memory
LOSS_PRIOR = 10  # dates, times the root of the lead: all filters start as if they had tied on this many
TREND_PENALTY = 0.5  # log weight that a filter with a trend starts behind by
SHORTER_LEAD_WEIGHT = 15.0  # log weight per MAD of loss at the anchor before, while a lead has few residuals
LEAD_PRIOR = 3  # spans of a lead: with this many, its own residuals count as much as the anchor before it

# Residual regression (correction.py)
REGRESSOR_PRIORS = {  # coefficients: (standard deviation, mean)
    "season": (0.6, 0.0),
    "recent change of season": (0.3, 0.3),
    "cycles": (0.6, 0.0),
    "yearly drift": (0.3, 0.4),
    "gap to last year": (0.15, 0.1),
    "clipped rise": (0.4, 0.15),
    "gap to recent level": (0.2, 0.0),
    "gap down to long-run level": (0.04, 0.04),
    "gap up to long-run level": (0.06, 0.08),
    "skew": (0.1, 0.0),
}
GAP_CLIP = 1.5  # MADs, times the root of the lead: the largest gap that a regressor holds
OVERLAP_POWER = 0.7  # power of the lead that inflates a residual's variance, as neighbouring origins share errors
LEAST_RESIDUAL = 0.7  # MADs: smaller residuals get no further weight in the median regression
REGRESSION_START, REGRESSION_MAD_MEMORY = 7, 60  # residuals: the wait before learning, and the MAD's memory
FORGETTING = 0.001  # share of its prior variance that a coefficient regains each date

# Bands (bands.py) and totals (totals.py)
MAD_TO_DEVIATION = 1.26  # standard deviations per clipped MAD of a normal variable
MEDIUM_POWER, SHORT_POWER = 0.35, 0.55  # powers of medium / long and short / long, whose product is the volatility
MEDIUM_FLOOR, SHORT_FLOOR = 0.01, 0.1  # ratios: the least that each is taken to be
VOLATILITY_FADE = 0.25  # per anchor: the volatility's power at anchor j is 1 / (1 + this × j)
FEW_RESIDUALS = 1.5  # a band widens by this over its count of residuals
LEAD_GROWTH, FAR_GROWTH = 0.35, (0.1, 0.6)  # powers of the lead: errors' prior growth, and its range past the anchors
SLOT_MEMORY, SLOT_FLOOR = 45, 0.2  # periods, ratio: the memory of a weekday's relative noise, and its least
SPECIAL_VARIANCE = 0.6  # share of the variance of a special date's effect that is added to its band
VARIANCE_FLOOR = 0.04  # share of the usual variance that is left however small the target's count
EDGE_80, EDGE_95 = 1.35, 2.5  # standard deviations at which edges start; they may grow to twice that
UPPER_BEND = 0.3  # natural logs: beyond about this, an upper edge grows with the deviation and not with its exponent
LEAST_EDGE_80, LEAST_EDGE_RATIO = 0.7, 1.2  # standard deviations, and the least ratio of a 95% edge to its 80% one
EDGE_RATE, EDGE_DATES = 0.22, (150, 500)  # an edge's step is this share over a count of dates that runs in this range
EDGE_OVERLAP_POWER = 0.15  # power of the lead that slows the step, as one surprise is missed from many origins
LEAST_UNITS, LEAST_SHARE = 0.4, 3e-4  # counted units, share of the value: the least standard deviation
YOUNG_SHARE = 0.5  # share of the value, over the squared count of values: the least while a series is young
DENOMINATOR_WINDOW = 29  # dates: a ratio's future denominator is the median of this many
TOTAL_LEADS, TOTAL_ORIGINS = 62, 730  # dates: the longest past sums whose errors are measured, and how many of them
TOTAL_PRIOR = 30  # separate sums: with this many, their own scale counts as much as that of the shorter sums
TOTAL_POWER = 0.05  # power of a sum's length by which its scale falls, before any evidence; 0.5 is independence
TOTAL_POWER_CARRY = 0.6  # share of the power found between shorter sums that is expected between longer ones
TOTAL_LEAST_SCALE = 0.05  # share of the dates' added widths: the least that past sums can show
TOTAL_WIDENING = 1.11  # ratio: a scale that held 80% of the past holds fewer of the sums to come
TOTAL_CLIP = 4.0  # half-widths of the 80% band: the most that an error counts for in the gap from median to mean
TOTAL_BIAS_ERRORS = 2.5  # standard errors: a smaller gap is ignored
TOTAL_TAIL = 2.0  # ratio of a sum's 95% edges to its 80% ones; it is 1.53 for a normal variable

# Named models, backtests and diagnostics
NAIVE_ORIGINS, REFIT_ORIGINS = 200, 12  # origins whose errors give the baselines' and prophet-style's bands
ARIMA_SEARCH_VALUES = 365  # values: the latest, on which orders are searched
ARIMA_HIGHEST = {"p": 3, "q": 3, "P": 1, "Q": 1}  # orders: the highest searched
STRONG_SEASON = 0.64  # seasonal strength above which a seasonal difference is taken, as in R's forecast::nsdiffs
BOX_COX_RANGE = 1.2  # ratio: a level that moves by less cannot show how the spread depends on it
HARMONICS = {"daily": (1.0, 6), "weekly": (7.0, 3), "yearly": (365.25, 10)}  # (days, Fourier pairs) of each cycle
CHANGEPOINTS, CHANGEPOINT_SHARE = 25, 0.9  # trend changes, all within this first share of the history
LASSO_PENALTY, LASSO_RELIEF = 0.002, 10.0  # the penalty on changepoints, and how many times less other terms get
HELD_OUT = 0.2  # share of the history whose errors give a scikit-learn model's bands
LAGS: dict[Grain, tuple[int, ...]] = {  # dates: the lagged values that scikit-learn models see
    "hour": (1, 2, 3, 6, 12, 23, 24, 25, 48, 168),
    "day": (1, 2, 3, 4, 5, 6, 7, 8, 14, 21, 28),
    "week": (1, 2, 3, 4, 8, 13, 52),
    "month": (1, 2, 3, 6, 12, 13),
    "quarter": (1, 2, 4, 5),
}
CHRONOS_CONTEXT = 2048  # values: the latest, which Chronos-2 sees
BACKTEST_HISTORY = 14  # dates: the least that a fold may see
DIAGNOSED_VALUES = 5000  # values: the latest, which `diagnose` examines

# The end of an hourly series' day (day_end.py)
DAY_END_DAYS, DAY_END_FEWEST_DAYS = 42, 7  # earlier days whose errors set the band
DAY_END_FLOOR = 0.1  # share of a mean hour: added before dividing, so that a night's few events give no wild ratio
