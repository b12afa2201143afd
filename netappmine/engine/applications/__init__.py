"""The roster as a tree of groups, and the user's names and merges of applications."""
