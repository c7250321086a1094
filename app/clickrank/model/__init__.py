"""The frozen model: score, rank, explain, to and from files."""
