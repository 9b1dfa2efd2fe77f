"""The largest input that cbr takes. docs/files.md lists the same figures."""

RECORD_BYTES = 4_000_000
EXPORTED_LINE = 16_000_000  # Room for any record, however a table must quote it.
SETTING_BYTES = 64_000_000
TEXT_CHARACTERS = 1_000_000
KEY_CHARACTERS = 1_000
FEATURES = 2_000
RULES = 200
RULE_VALUES = 10_000  # In all the rules' conditions and options together.
K = 100_000
SEQUENCE_ITEMS = 10_000
OBJECTS = 1_000
GRID_CELLS = 100_000
VECTOR_DIMENSIONS = 65_536  # Qdrant's own limit.
LIST_ITEMS = 1_000_000
NESTING = 32
EPISODE_STEPS = 100_000
SAVED_BYTES = 1 << 30
MODEL_CELLS = 100_000_000
MODEL_K = 1_000
MODEL_CAPACITY = 100_000
