"""The lock for threads."""
