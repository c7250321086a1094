"""How large a text, a list or a vector may be, in a file and in a request alike."""

MAX_VALUE_LENGTH = 100_000
"""Characters of a text, or of a list or a vector that a request writes as one."""
MAX_SHORT_LENGTH = 8192
"""Characters of a request's category, number or time."""
MAX_ITEMS = 4096
"""Of a list or a vector."""
MAX_WORDS = 1000
"""A text may have more, but only its first so many count."""
LARGEST_COMPONENT = 1e15

TOO_MANY_ITEMS = f"has over {MAX_ITEMS:,} items, the limit of a list"
