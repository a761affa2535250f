"""`regard serve`: one file for each API, behind one gate. Importing this package loads no web framework."""
