"""Local similarity: how alike two values of one feature are, from 0 to 1."""
