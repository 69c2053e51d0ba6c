"""The numbers that decide what a review shows."""

HIGHLIGHTS = 3  # things on page one that changed most
TREND_WEEKS = (6, 1)  # weeks in a trend's chart: complete ones, and forecast ones
TREND_MONTHS = (12, 2)  # months, likewise
FEWEST_SUCCESSES = 5  # users in the median period of a rate's chart. With fewer, it moves by half through chance alone
SEGMENT_DAYS = 28  # the fewest days that a segment table covers, since one week has too few to tell chance apart
SEGMENT_ROWS = 8  # values of a dimension that its table shows
SEGMENT_RATES = 3  # rates side by side, which with a total is what a phone has room for
FALSE_MARK_RATE = 0.05  # the chance that a table of segments that do not differ has any mark
FEWEST_IN_AVERAGE = 30  # the denominator below which an average, such as order value, is too skewed to test
FEWEST_ON_CURVE = 30  # users back in the median point of retention curves. With fewer, the curves cross by chance
WIDEST_BAND = 10  # multiple of the highest actual or forecast: an outlook whose band ends above it has no chart
OLD_DATA_DAYS = 7  # days: data that is later than this is more likely an export than a slow load
