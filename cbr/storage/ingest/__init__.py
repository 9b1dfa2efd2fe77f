"""Cases on their way in: check, encode, write and migrate."""
