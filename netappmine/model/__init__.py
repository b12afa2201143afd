"""Data types that the layers above share, with the properties that derive from their fields. No I/O.

Timestamps are integer microseconds since the epoch, and durations are integer microseconds.
"""
