"""What a batch of draws yields."""
