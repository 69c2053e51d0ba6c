"""Which first-time buyers will come back."""
