"""The manual. It is installed with the program, whose Help menu shows it."""
