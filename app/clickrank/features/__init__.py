"""From raw columns to 64-bit keys."""
