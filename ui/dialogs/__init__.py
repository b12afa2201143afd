"""Dialogs. They report their result through a callback, and do not block the event loop."""
