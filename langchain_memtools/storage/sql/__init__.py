"""SQLite and Postgres: shared statements, and one module for what each does its own way."""
