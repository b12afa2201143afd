"""Offline data about a destination: its registrable domain, network owner, country and matching lists."""
