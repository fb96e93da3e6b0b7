"""Commands that measure commits: run, backfill and bisect."""
