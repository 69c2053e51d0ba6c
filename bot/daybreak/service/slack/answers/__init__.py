"""A function for each command, from a Question to a message."""
