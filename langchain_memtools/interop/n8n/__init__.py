"""n8n's data and workflows. The public names are in `langchain_memtools.n8n`."""
