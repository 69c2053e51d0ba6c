"""The cohort model's tuned numbers, each with its unit. `benchmarks/ablation_growth.py` measures the rules behind them.

A half-life is the age at which a day has half the weight of the newest. A prior SD is how far, as a share, a factor is
believed to stray from 1 before any data is seen.
"""

# History
MIN_DAYS = 14  # days: the shortest history that is forecast
MAX_DAYS = 1100  # days: the longest that is learnt from, which shows the engine a yearly cycle
CENSORED_DAYS = 28  # days: users first seen this early in a log may be long-standing users
CENSORED_RETURN_RATIO = 1.1  # ratio: they count as such if they return this many times as often as later cohorts

# Retention
FIT_ROUNDS = 4  # passes over the model's factors
CURVE_BANDWIDTH = 0.35  # log age: the width of the kernel that smooths the curve
AGE_PRIOR_SD = 0.1  # share: one age's rate against the smooth curve, as with a bump on day 7
STEEPEST_DECAY = 2.0  # exponent: the curve's power law falls no faster than age^-2
USUAL_INTAKE_DAYS = 120  # days: the window in which the usual number of new users is found
USUAL_INTAKE_QUANTILE = 0.3  # quantile of that window's 7-day means
SURGE_PRIOR_SD = 0.3  # share: the retention of users beyond the usual intake, against the others'
SURGE_LIMITS = (-0.9, 1.0)  # shares: the least and most that this difference can be
COHORT_PRIOR_SD = 0.1  # share: one cohort's quality against the average
DESIGN_EFFECT = 4.0  # variance ratio: a sum over ages is this much noisier than its cells, as one user returns often
NEXT_QUALITY_HALF_LIFE = 60  # days: for a cohort's weight in the quality expected of future ones
SCALE_HALF_LIFE = 14  # days: for ratios that put a fit back on the recent scale of the actuals

# The old pool
POOL_CHURN_RANGE = (1e-4, 0.05)  # shares a day: the constant churn rates that are tried
POOL_STEEPEST_DECAY = 3.0  # exponent: the steepest power law that is tried
POOL_HALF_LIFE = 90  # days: for a day's weight in judging a decay
POOL_LEVEL_DAYS = 56  # days: a residual is taken relative to the mean of this many around it
POOL_DAYS_PER_OBSERVATION = 10  # days: residuals are autocorrelated, so this many count as one

# New users and day effects
FAST_HALF_LIFE = 7  # days: for the recent level
SLOW_HALF_LIFE = 60  # days: for the long-run level
WEEKDAY_HALF_LIFE = 90  # days: for the weekly profile
HUBER_THRESHOLD = 1.5  # mean absolute residuals: a day further from the level is down-weighted
REVERSION_PRIOR = (0.7, 0.5)  # shares: the mean and SD of how far a series returns to its long-run level
REVERSION_BACKTEST_DAYS = 500  # days: the history on which that share is backtested
REVERSION_LEADS = (14, 21, 28)  # days ahead at which it is backtested
REVERSION_DAYS = 4  # days ahead by which 63% of the reversion has happened
FULL_SMOOTHING_REVERSION = 1 / 3  # share: day effects that revert less than this are smoothed less, in proportion

# The blend and the bands
MOST_DIRECT_WEIGHT = 0.5  # share: the direct forecast's weight where cohorts explain nothing
BLEND_POWER = 4  # exponent: how fast that weight falls as cohorts explain more
BLEND_BACKTEST_DAYS = 400  # days: the history on which that is measured
DIRECT_BAND_WEIGHT = 0.5  # share: the direct forecast's weight in the width of DAU's bands
INTAKE_PERSISTENCE = 0.7  # share of an error in new users that carries into their later returns
RETENTION_BAND_DAYS = 56  # days: the cohorts whose scatter sets the band of day-N retention
TEXTBOOK_DAYS = 365  # days: the history that `cohort-ets` fits

# Findings and checks
REFERENCE_DAYS = 28  # days: cohorts are compared with those of this many days before them
CLEAR_CHANGE = 3.0  # standard errors: a clear change in retention; high, because a daily report tests it every day
WEAK_COHORT_DROP = 0.05  # share: the smallest fall in retention that is reported
UNLIKELY_ZERO = 12  # users: an absent row of an aggregate table is refused where this many are expected, else it is 0
