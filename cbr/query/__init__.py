"""From what a caller asks to a checked query: parsing, `where` filters and query warnings."""
