"""A simulated ad network whose true click probabilities are known."""
