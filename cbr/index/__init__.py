"""Cases in memory: a partition's columns, and the cache that holds them."""
