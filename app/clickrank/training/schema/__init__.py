"""Which columns become fields, of which kinds and in which roles."""
