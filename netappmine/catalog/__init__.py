"""The offline catalog of destinations and programs: shipped TOML files, and the user's own."""
