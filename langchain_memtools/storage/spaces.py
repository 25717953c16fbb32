"""The kinds of record, and of job. These names are stored."""

from langchain_memtools.storage.contract import HALF_PRECISION

MEMORY = "memory"
VERSION = "version"
ASIDE = "aside"  # the states of a memory that were drawn from another branch of a conversation
COLLECTION = "collection"
FORGOTTEN = "forgotten"
MESSAGE = HALF_PRECISION  # the search entry of a message, which holds none of its text
PROGRESS = "progress"  # how far indexing and extraction have read a conversation
MEMBERSHIP = "membership"  # a conversation of someone else, or of a group, in which the user has spoken
SUMMARY = "summary"  # of a conversation that another library stores
GRAPH_ITEM = "graph-item"  # of a LangGraph store
GRAPH_VECTOR = "graph-vector"  # of one text of such an item
REFUSED = "refused"  # the id of a message that another user sent to a thread of this one
VIEW = "view"
SETTING = "setting"
KEY_IDS = "key-ids"  # of STORE: the encryption keys in use

# The spaces that processes keep a copy of, and so must hear about removals from.
INDEXED = frozenset({MEMORY, MESSAGE, FORGOTTEN, GRAPH_ITEM, GRAPH_VECTOR})

# The owner of the store's own settings. No user id has this key.
STORE = "\x01store"
# The collection of records that need none.
ALL = "-"

UPGRADE_JOB = "upgrade"  # of STORE: rewrites what an earlier format left, after a migration
ENCRYPT_JOB = "encrypt"  # of STORE: encrypts what it held before it was given a key
INDEX_JOB = "index"
REINDEX_JOB = "reindex"
TERMS_JOB = "terms"
TIDY_JOB = "tidy"
EXTRACT_JOB = "extract"
VIEW_JOB = "view"
SCRUB_JOB = "scrub"
VECTOR_INDEX_JOB = "vector-index"
EXPIRE_SESSION_JOB = "expire-session"
EXPIRE_RECORDS_JOB = "expire-records"
