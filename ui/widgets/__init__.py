"""Reusable widgets: tables, charts, labels, icons and layout helpers. They display data and send no queries."""
