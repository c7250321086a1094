"""Weights for what training never saw: a new value, and a field that did not arrive.

A fit gives both about the mean of a term's log-odds. The mean click rate is not the sigmoid of
that, so each gets the weight under which a sample of the training rows keeps its mean click rate.
These weights are served, but stay out of the ledger: a resumed fit goes on from the fitted ones.
"""
