"""The default forecasting engine. `docs/forecasting.md` describes the method."""

from daybreak.forecast.engine.panels import forecast, replay, replay_batches
from daybreak.forecast.engine.replays import Replay
from daybreak.forecast.engine.timeline import MIN_HISTORY

__all__ = ["MIN_HISTORY", "Replay", "forecast", "replay", "replay_batches"]
