"""Create, preview and store rules, and evaluate them for the flows that the enforcer holds."""
