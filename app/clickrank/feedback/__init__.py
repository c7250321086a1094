"""The log of served ads and their events, and its join into training rows."""
