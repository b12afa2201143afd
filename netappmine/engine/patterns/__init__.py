"""Mine the stored records for routines, classic patterns and traffic rules, and cache the result."""
