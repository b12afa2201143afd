"""Deletion of history: `pruning` enforces the age and size limits, and `erasure` implements `forget`."""
