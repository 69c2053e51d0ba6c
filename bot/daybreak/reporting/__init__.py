"""From a Dataset and its Evaluation to a Brief, its files and its messages."""
