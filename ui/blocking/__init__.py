"""Show whether the rules block a row's traffic, and toggle that."""
