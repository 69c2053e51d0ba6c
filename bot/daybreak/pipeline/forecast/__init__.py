"""The `forecast`, `backtest` and `diagnose` use cases."""
