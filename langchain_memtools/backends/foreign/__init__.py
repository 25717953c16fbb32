"""Tables and lists that other programs own, read and written in place."""
