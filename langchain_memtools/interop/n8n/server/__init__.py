"""Serves a ported program to n8n's chat widget, to the callers of a web hook, and to a bridged workflow."""
