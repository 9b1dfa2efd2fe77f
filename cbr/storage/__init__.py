"""Cases at rest: records, keys and the header, in a backend."""
