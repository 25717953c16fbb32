"""Limits, set well above real use. docs/production.md lists them."""

ID_BYTES = 800  # three ids fit in one Postgres index entry
TENANT_BYTES = 200  # and this beside them
MEMORY_CHARACTERS = 100_000
METADATA_BYTES = 256 * 1024
MESSAGE_BYTES = 32 * 1024 * 1024
NESTING = 32  # of metadata and of filters
FILTER_CONDITIONS = 1000
PATTERN_CHARACTERS = 500  # matching takes up to this many steps for each character, and holds up every thread
TOPICS = 100
K = 1000
BATCH = 100_000  # memories or messages in one call
DIMENSIONS = 16_000  # pgvector's own limit

DEFAULT_TIMEOUT = 10.0
DEFAULT_CACHE_BYTES = 256 * 1024 * 1024
