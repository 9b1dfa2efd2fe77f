"""Writes schema.json, with which editors check a schema file."""

import json
from pathlib import Path

from cbr.schema.schema import json_schema

if __name__ == "__main__":
    Path(__file__).with_name("schema.json").write_text(json.dumps(json_schema(), indent=2) + "\n")
