"""The scheduler, Slack commands and health endpoint."""
