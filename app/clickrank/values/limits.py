"""How large a text, a list or a vector may be, in a file and in a request alike."""

MAX_VALUE_LENGTH = 100_000
"""Characters. That leaves room for the longest vector, written out in full."""
MAX_ITEMS = 4096
"""Of a list or a vector."""
MAX_WORDS = 1000
"""A text may have more, but only its first so many count."""
LARGEST_COMPONENT = 1e15

TOO_MANY_ITEMS = f"has over {MAX_ITEMS:,} items, the limit of a list"
