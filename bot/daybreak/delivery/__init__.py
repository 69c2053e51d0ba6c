"""The outbox, and the channels that it sends through."""
