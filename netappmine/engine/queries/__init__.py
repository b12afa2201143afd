"""Read-only queries on the history. SQLite filters, sorts and aggregates; Python only builds the result objects."""
