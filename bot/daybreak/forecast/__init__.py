"""Models, calendar effects, bands, backtests and diagnostics."""
