"""`perftrack doctor`: check the machine and the project, and suggest remedies."""
