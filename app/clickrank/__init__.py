"""Click logs in; calibrated click probabilities and ranked ads out."""
