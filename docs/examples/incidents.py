"""Find earlier incident reports like a new one, by text and fields together.

python docs/examples/incidents.py "no space left on device" [REPORTS.csv]

Without a file it searches incidents.csv, eight simulated reports.
"""

import sys
from pathlib import Path

import cbr

HERE = Path(__file__).parent
SCHEMA = HERE.parents[1] / "schemas" / "incidents.toml"

if __name__ == "__main__":
    text = sys.argv[1] if sys.argv[1:] else "no space left on device"
    reports = cbr.read(sys.argv[2] if sys.argv[2:] else HERE / "incidents.csv", schema=SCHEMA)
    with cbr.open(":memory:", SCHEMA) as base:
        base.add(reports)
        for match in base.retrieve({"Priority": "Critical"}, text=text, k=3):
            reasons = ", ".join(reason.code for reason in match.reasons)
            print(f"{match.score:.3f}  {match.id}  {match.case['Summary']!r}  ({reasons})")
