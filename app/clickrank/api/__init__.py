"""The HTTP service: routes, statuses, the key and the worker processes."""
