"""Searching for each kernel's fastest configuration."""
