"""Which side measures what and when, and how the processes' samples become results."""
