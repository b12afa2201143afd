"""Benchmarks of speed, memory and durability. docs/benchmarks.md describes each and lists its results.

Each module here is one benchmark, and prints Markdown tables. `support` holds the code that they share, and `scripts`
the programs that they run as separate processes.
"""
