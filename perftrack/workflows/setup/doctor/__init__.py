"""`perftrack doctor`: what this machine and project are like, and what to do about it."""
