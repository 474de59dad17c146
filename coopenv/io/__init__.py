"""The reading of users' files: bytes to text to rows, and from there to graphs and tables."""
