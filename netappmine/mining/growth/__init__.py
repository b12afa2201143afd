"""The pattern-growth algorithms. `miner` is the search that they share, and each supplies a `ConditionalTree`."""
