"""Commands that read stored runs: diff, show, changes and dashboard."""
