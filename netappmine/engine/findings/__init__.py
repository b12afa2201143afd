"""Run detection over the stored history, and store its baseline and findings."""
