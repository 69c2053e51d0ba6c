"""Routes a Brief to its recipients, and sends the outbox through the channels."""
