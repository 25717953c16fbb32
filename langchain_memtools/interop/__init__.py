"""Other programs' data: their tables, import and export, and n8n."""
