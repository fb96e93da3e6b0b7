"""Moving runs into and out of a store: import, export and sync."""
