import os
import re
import shutil
import subprocess
import sys

from tests.samples import ROOT

PROGRAM = """
import cbr
features = {"unit": {"type": "text", "measure": "initial", "letters": 2}}
schema = {"solution": "move", "features": features}
units = [f"{start}{at}" for start in ("ze", "ma", "zo") for at in range(5)]
cases = [{"id": unit, "unit": unit, "move": unit[:2]} for unit in units]
base = cbr.open(":memory:", schema)
base.add(cases)
print([match.breakdown[0].similarity for match in base.retrieve({"unit": "Zealot"}, k=6)])
print(base.retain({"unit": "marine", "move": "ma"})["id"], len(base.audit().duplicates))
print(cbr.tune(cases, schema).features["unit"].keys["measure"])
"""


def test_the_manuals_new_measure_is_one_file_and_its_registry_entry(tmp_path):
    shutil.copytree(ROOT / "cbr", tmp_path / "cbr", ignore=shutil.ignore_patterns("__pycache__"))
    manual = (ROOT / "docs" / "architecture.md").read_text()
    path, code = re.search(r"^```python (cbr/\S+)\n(.*?)^```", manual, re.M | re.S).groups()
    (tmp_path / path).write_text(code)
    registry = tmp_path / "cbr" / "similarity" / "registry.py"
    text = registry.read_text().replace("import (", "import (initial,")
    registry.write_text(text.replace("*fuzzy.RECIPES,", "*fuzzy.RECIPES, *initial.RECIPES,"))
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    said = subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=tmp_path, env=environment)
    assert said.decode().splitlines() == ["[1.0, 1.0, 1.0, 1.0, 1.0, 0.0]", "ma0 30", "initial"]
