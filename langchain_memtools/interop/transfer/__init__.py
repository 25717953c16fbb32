"""Import and export. The public names are in `langchain_memtools.transfer`."""
