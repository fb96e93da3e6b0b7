"""Starting a child process, talking to a worker, and ending them."""
