"""Read the input of `netappmine.changes` from the database, and record when its result was last viewed."""
