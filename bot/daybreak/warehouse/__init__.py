"""SQL and files in, tidy tables out. Read-only, with no statistics."""
