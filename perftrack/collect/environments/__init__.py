"""A commit's dependencies: what it declares, and a virtual environment that holds them."""
