"""Long-term memory: what is stored for a user, how it changes, and how it is found."""
