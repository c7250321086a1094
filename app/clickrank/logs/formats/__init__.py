"""The kinds of file and frame that a log may be."""
