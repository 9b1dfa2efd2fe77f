"""What a small base would take on NTFS: its files' lengths, and what closing leaves of them."""

import tempfile
from pathlib import Path

import cbr
from cbr_backends import sparse_files

ROOT = Path(__file__).parents[2]
BATTLES = list(cbr.read(ROOT / "docs/examples/skirmish.csv"))
PLAIN = {"features": {"army_size": {"type": "numeric", "range": [0, 200]}}}
SCHEMAS = {
    "no identity field": PLAIN,
    "three identity fields": ROOT / "schemas/skirmish.toml",
    "a vector of 384 numbers": PLAIN | {"search": {"vector": "state"}},
}

for name, schema in SCHEMAS.items():
    with tempfile.TemporaryDirectory() as folder:
        with cbr.open(folder, schema) as base:
            extra = {"state": [0.5] * 384} if base.schema.search.vector else {}
            base.add(battle | extra for battle in BATTLES)
        length = zeros = 0
        for path in filter(Path.is_file, Path(folder).rglob("*")):
            length += path.stat().st_size
            with path.open("rb") as file:
                zeros += sum(end - start for start, end in sparse_files._zero_ranges(file))
    print(f"| {name} | {length / 2**20:.0f} MiB | {(length - zeros) / 2**20:.1f} MiB |")
