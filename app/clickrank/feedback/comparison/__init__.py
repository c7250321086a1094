"""How the two arms of a trial did, from the feedback log alone."""
