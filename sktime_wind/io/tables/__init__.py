"""Tables as operators export them: from bytes to cells, and from cells to times and numbers."""
