"""The reading of users' files: bytes to text to rows, and from there to graphs and tables.

One rule serves for delimiters, numbers and times: try each strict reading in a short table. If
those that fit agree, take the result. If they differ or none fits, name the cell and the keyword
that settles it.
"""
