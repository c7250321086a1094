"""Following the live version and the table of ads."""
