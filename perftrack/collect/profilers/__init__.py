"""Profiling both sides of a pair after its verdicts, to say why a benchmark regressed."""
