"""Durable background work: the queue's rules, and the worker that runs it."""
