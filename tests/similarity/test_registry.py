import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.samples import ROOT
from tests.systems import needs_source

TEXT = """
import cbr
features = {"unit": {"type": "text", "measure": "initial", "letters": 2}}
schema = {"solution": "move", "features": features}
units = [f"{start}{at}" for start in ("ze", "ma", "zo") for at in range(5)]
cases = [{"id": unit, "unit": unit, "move": unit[:2]} for unit in units]
base = cbr.open(":memory:", schema)
base.add(cases)
print([match.breakdown[0].similarity for match in base.retrieve({"unit": "Zealot"}, k=6)])
key = base.retain({"unit": "marine", "move": "ma"}, threshold=0.98)
print(key["id"], len(base.audit().duplicates))
print(cbr.tune(cases, schema).features["unit"].keys["measure"])
"""


NUMBERS = """
import cbr
schema = {"solution": "big", "features": {"hp": {"type": "numeric", "measure": "ratio"}}}
cases = [{"id": hp, "hp": hp, "big": hp > 40} for hp in range(100)]
base = cbr.open(":memory:", schema)
base.add(cases + [{"hp": 1000 + hp} for hp in range(20_000)])
for asked in (2.5, {"max": 0.5}):
    print([(match.id, round(match.score, 3)) for match in base.retrieve({"hp": asked}, k=2)][-1])
print(cbr.tune(cases, schema).features["hp"].keys["measure"])
"""


@pytest.mark.parametrize(
    ("name", "program", "printed"),
    [
        ("initial", TEXT, ["[1.0, 1.0, 1.0, 1.0, 1.0, 0.0]", "ma0 30", "initial"]),
        ("ratio", NUMBERS, ["('2', 0.8)", "('1', 0.5)", "ratio"]),
    ],
    ids=["text", "numbers"],
)
@needs_source
def test_the_manuals_new_measure_is_one_file_and_its_registry_entry(
    tmp_path, name, program, printed
):
    shutil.copytree(ROOT / "cbr", tmp_path / "cbr", ignore=shutil.ignore_patterns("__pycache__"))
    manual = (ROOT / "docs" / "architecture.md").read_text()
    path = f"cbr/similarity/{name}.py"
    (tmp_path / path).write_text(
        re.search(rf"^```python {path}\n(.*?)^```", manual, re.M | re.S)[1]
    )
    registry = tmp_path / "cbr" / "similarity" / "registry.py"
    text = registry.read_text().replace("import (", f"import ({name},")
    registry.write_text(text.replace("*fuzzy.RECIPES,", f"*fuzzy.RECIPES, *{name}.RECIPES,"))
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    said = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=environment)
    assert said.decode().splitlines() == printed
