"""From connections to records, and from records to patterns. No I/O."""
