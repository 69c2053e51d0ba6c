"""Named models from libraries, behind the default engine's interface. `docs/models.md` describes them."""

from daybreak.forecast.engine.panels import DEFAULT
from daybreak.forecast.models.run import MODELS, check_model, coefficients_of, forecast_with, is_chronos, load_model

__all__ = ["DEFAULT", "MODELS", "check_model", "coefficients_of", "forecast_with", "is_chronos", "load_model"]
