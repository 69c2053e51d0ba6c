"""What Daybreak remembers between runs, in SQLite or PostgreSQL."""
