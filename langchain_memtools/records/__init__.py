"""Transactions on a user's records, and the settings that all processes of a store share."""
