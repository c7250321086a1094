"""The table of ads, and their ids."""
