"""Other programs' ways in, on the public API alone."""
