"""Draws lasting facts from what users say."""
