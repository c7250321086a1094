"""From a log's rows to weights: exactly, in one pass, or on a cluster."""
