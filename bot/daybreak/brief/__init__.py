"""One immutable, serialisable value holding all that a report says."""
