"""What the two sides' profiles say about a regression. Measurements only: nothing is guessed."""
