"""Measuring a schema on cases, and learning a better one from them."""
