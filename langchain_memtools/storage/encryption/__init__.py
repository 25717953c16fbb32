"""Encryption at rest, as a layer between the back ends and everything that uses them."""
