"""Two sides in, a row with a verdict for each metric out."""
