"""What the meters say, and which of it the twin may learn from."""
