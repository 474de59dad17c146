"""The flags: their declarations, the file that may hold them, and what they stand for."""
