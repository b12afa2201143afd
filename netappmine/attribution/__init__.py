"""Attribute a connection to an application: by its process, or by inference if no process is known."""
