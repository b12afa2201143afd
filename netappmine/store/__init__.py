"""Persistent state: the SQLite database with its schema, migrations and salvage, and the settings file."""
