"""This machine: its facts, its GPU, the locks on its devices and its disk space."""
