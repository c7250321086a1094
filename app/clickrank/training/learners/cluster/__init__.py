"""Training on a Dask cluster. The rows stay on the workers; only weights and sums travel.

Every task can be computed again from the files, which is how Dask survives a lost worker.
"""
