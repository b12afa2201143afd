"""Compare a period with the history before it. `comparison` is the entry point. No I/O."""
