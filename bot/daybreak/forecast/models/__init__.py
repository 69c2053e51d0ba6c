"""Named models from libraries, behind the default engine's interface. `docs/models.md` describes them."""

from daybreak.forecast.models.names import DEFAULT, MODELS, check_model, is_chronos
from daybreak.forecast.models.run import coefficients_of, forecast_with, load_model

__all__ = ["DEFAULT", "MODELS", "check_model", "coefficients_of", "forecast_with", "is_chronos", "load_model"]
