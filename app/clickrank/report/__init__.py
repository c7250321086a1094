"""What a version has learnt, and how well, for people to read."""
