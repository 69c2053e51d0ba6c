"""One function per question, for the command line, Slack and Python alike."""
