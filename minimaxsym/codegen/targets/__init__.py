"""One printer of the lowered form for each language or back end."""
