"""Compiling, checking and timing the candidate configurations of a kernel."""
