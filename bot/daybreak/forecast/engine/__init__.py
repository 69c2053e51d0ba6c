"""The default forecasting engine. `series.py` shows its stages in order, and `docs/forecasting.md` describes them."""

from daybreak.forecast.engine.first_use import watch_for_first_use
from daybreak.forecast.engine.panels import DEFAULT, Replay, forecast, replay
from daybreak.forecast.tuning import MIN_HISTORY

__all__ = ["DEFAULT", "MIN_HISTORY", "Replay", "forecast", "replay"]

watch_for_first_use()
