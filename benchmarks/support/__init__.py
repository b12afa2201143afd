"""Measurement helpers and input generators that several benchmarks share."""
