"""The SQL that turns a log into one row of features per buyer and cut-off.

Every aggregate is joined to its cut-off with `day < cut`, so no feature sees the cut-off's day or a later one. The SQL
is plain arithmetic on whole-number days, so that it suits every warehouse.
"""

from daybreak.repeat.features.query import feature_sql, repeaters_sql
from daybreak.repeat.features.schema import ACTIONS, COLUMNS, NUMBERS, Schema

__all__ = ["ACTIONS", "COLUMNS", "NUMBERS", "Schema", "feature_sql", "repeaters_sql"]
