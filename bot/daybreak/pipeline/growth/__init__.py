"""The cohort model for reports, Slack, `backtest` and the `growth` command."""

from daybreak.pipeline.growth.outlook import cohort_outlook, dau_contenders

__all__ = ["cohort_outlook", "dau_contenders"]
