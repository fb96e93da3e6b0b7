"""What runs inside a worker process: checks, timers and instruments."""
