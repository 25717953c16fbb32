"""Where a served agent listens, and so where a bridged workflow looks for it, unless told otherwise."""

HOST = "127.0.0.1"
PORT = 8766
AGENT_URL = f"http://{HOST}:{PORT}"
MAX_MEGABYTES = 16
"""Of one request, as in n8n."""
