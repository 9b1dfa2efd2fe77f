"""The HTTP service: a thin layer over a case base. `cbr serve` is its public face."""
