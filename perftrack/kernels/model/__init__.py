"""Whole networks, made of the other operators."""
