"""The one definition of each concept that patterns, detection and rules share. No I/O."""
