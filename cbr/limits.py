"""The largest input that cbr takes. docs/files.md lists the same figures."""

RECORD_BYTES = 4_000_000
TEXT_CHARACTERS = 1_000_000
KEY_CHARACTERS = 1_000
FEATURES = 2_000
K = 100_000
SEQUENCE_ITEMS = 10_000
VECTOR_DIMENSIONS = 65_536  # Qdrant's own limit.
LIST_ITEMS = 1_000_000
NESTING = 32
