"""The kinds of member that a model blends, one to a file."""
