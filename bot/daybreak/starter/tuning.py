"""The numbers by which a config is proposed. Each comment gives the unit, and then what the number does."""

RECENT_DAYS = 56  # days: how much of the log's end is looked at
FULL_DAY_SHARE = 0.2  # share of the median day's events: a day with fewer is not offered as the last
EARLY_END_SECONDS = 3 * 3600  # seconds: nor is one that stops this much earlier than nine days in ten do

MOST_LABELS = 300  # values: a column with more is neither a segment nor the event's name
MOST_UNKNOWN_LABELS = 30  # values: the same for a segment whose name is not a well-known one
ROWS_PER_LABEL = 20  # events: the fewest that a segment's values have on average
FILLED_SHARE = 0.8  # share of events that must have a value, for a column to describe them all
MOST_SEGMENTS = 3  # columns proposed in `by`
ITEMS_PER_ORDER = 1.2  # rows for each order id, from which rows are taken to be items and not orders

MOST_EVENTS = 60  # the commonest events, among which a funnel's steps are looked for
ON_THE_WAY = 0.6  # share of the users who did an event: so many must have done the step before it first, that day
MOST_STEPS = 5  # steps in a proposed funnel
