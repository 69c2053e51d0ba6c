"""A log's metrics by the hour: a few weeks at first, and then only the newest rows."""
