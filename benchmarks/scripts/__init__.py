"""Programs that benchmarks run as separate processes. Those that run in a test bed import only the standard library."""
