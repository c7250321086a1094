"""How a cell becomes a category, a number, a time or a list, wherever it comes from."""
