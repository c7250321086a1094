"""The low-rank term: a second model of the log-odds, which is blended with the linear one.

It has weights of its own, since the linear model has half memorized the rows that it learns from.
`sides` proposes which factors meet which, `rows` keeps and encodes the latest rows, `adagrad` fits,
`blending` judges a fit on held-out rows, and `trainer` takes one run through all of these.
"""
