"""Judging a model before it goes live: the hold-out and the gate."""
