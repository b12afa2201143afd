"""The pages of the main window, and the tables and panels that they share."""
