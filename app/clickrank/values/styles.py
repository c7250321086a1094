"""The styles of time that are no `strptime` pattern."""

ISO, EPOCH = "iso", "epoch"
SERIAL = "serial"
"""A spreadsheet's count of days."""
ELAPSED = "elapsed"
"""Seconds from a start of the log's own."""

EARLIEST_EPOCH, LATEST_EPOCH = 1e8, 4.2e9
"""The epoch seconds that a click log might hold."""
