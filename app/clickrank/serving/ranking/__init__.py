"""From a request's candidates to an ordered list."""
