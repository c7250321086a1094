"""What a log's columns hold, judged from samples of its cells."""
