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
DRIFT_SHARE = 1.0  # share of a steady trend in the cohorts' quality that is put down to days instead
SCALE_HALF_LIFE = 14  # days: for ratios that put a fit back on the recent scale of the actuals

# The old pool
POOL_CHURN_RANGE = (1e-4, 0.05)  # shares a day: the constant churn rates that are tried
POOL_STEEPEST_DECAY = 3.0  # exponent: the steepest power law that is tried
POOL_HALF_LIFE = 90  # days: for a day's weight in judging a decay
POOL_LEVEL_DAYS = 56  # days: a residual is taken relative to the mean of this many around it
POOL_DAYS_PER_OBSERVATION = 10  # days: residuals are autocorrelated, so this many count as one

# New users, day effects and the direct forecast. A prior is the (mean, SD) of a share before any backtest.
BACKTEST_WEEKS, BACKTEST_LEADS = 104, 28  # weeks, days: a backtest has an origin a week, and looks this far ahead
BACKTEST_DAYS_PER_OBSERVATION = 3.5  # days: errors are autocorrelated, so this many count as one
WEEKDAY_HALF_LIFE = 90  # days: for the weekly profile
LEVEL_HALF_LIFE = 90  # days: for the long-run level
REVERSION_PRIOR = (0.9, 0.4)  # how far new users return to their long-run level
REVERSION_DAYS = 4  # days ahead by which 63% of that has happened
TREND_WEEKS, LEAST_TREND_WEEKS = 13, 6  # weeks: those that give the day effects' trend, and the fewest for a slope
TREND_AGREEMENT_POWER = 0.5  # exponent of Kendall's tau, which multiplies the slope
TREND_DAYS = 120  # days: the slope fades with the lead, so that in all it adds this many days' worth
SMOOTHING_PRIOR = (0.5, 1.0)  # how far day effects are drawn towards their level and trend
SMOOTHING_DAYS = 1  # days ahead by which 63% of that has happened
TREND_PRIOR = (0.5, 1.0)  # the weight of that trend, against their long-run level
DIRECT_PRIOR = (0.0, 0.5)  # the weight of the direct forecast; cut off at 0, its mean is 0.3

# Bands and other models
DIRECT_BAND_WEIGHT = 0.5  # share: the direct forecast's weight in the width of DAU's bands
INTAKE_PERSISTENCE = 0.7  # share of an error in new users that carries into their later returns
RETENTION_BAND_DAYS = 56  # days: the cohorts whose scatter sets the band of day-N retention
TEXTBOOK_DAYS = 365  # days: the history that `cohort-ets` fits

# Findings and checks
REFERENCE_DAYS = 28  # days: cohorts are compared with those of this many days before them
CLEAR_CHANGE = 3.0  # standard errors: a clear change in retention; high, because a daily report tests it every day
WEAK_COHORT_DROP = 0.05  # share: the smallest fall in retention that is reported
UNLIKELY_ZERO = 12  # users: an absent row of an aggregate table is refused where this many are expected, else it is 0

# Targets
PACE_DAYS = 28  # days: those over which a daily level's pace so far is taken
RHYTHM_DAYS = 365  # days: the history in which a weekly rhythm is looked for
RHYTHM_F = 5.0  # F statistic of the weekdays above which there is one; noise seldom exceeds 4
DOUBTFUL_CHANCE = 0.05  # probability: a finished total is unknown if lost dates are this likely to tip it
FADING_SHARES = (0.25, 0.75)  # shares of an open incident's gap: a forecast that keeps between these has it fade
