"""Cases in memory: a partition's columns, their byte copy, and the cache that holds them."""
