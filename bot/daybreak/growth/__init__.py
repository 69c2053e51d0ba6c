"""Cohorts, retention, growth accounting, plans and targets."""
