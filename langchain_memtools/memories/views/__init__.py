"""Summary views: what a model makes of a group of memories, stored so that reading it calls no model."""
