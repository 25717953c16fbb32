"""Conversations: the stored transcript, its turns, and the strategies that choose what a model is sent."""
