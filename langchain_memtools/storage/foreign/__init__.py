"""A pgvector table that another program owns, read and written in place by the tools and by `interop`."""
