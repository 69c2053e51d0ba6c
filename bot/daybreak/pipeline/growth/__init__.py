"""The cohort model for reports, Slack, `backtest` and the `growth` command."""

from daybreak.pipeline.growth.outlook import COHORT_MODELS, cohort_outlook, dau_contenders

__all__ = ["COHORT_MODELS", "cohort_outlook", "dau_contenders"]
