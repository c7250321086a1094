"""Answers requests from a model, and keeps that model current. Knows no transport."""
