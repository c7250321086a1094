"""How good a set of probabilities is, and how sure one can be of that."""
