"""The decision log: logging advice, reading it back, feedback and monitoring."""
