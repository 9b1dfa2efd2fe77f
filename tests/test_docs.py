"""The manual runs. In each page, the `python` blocks share their names, and the `sh` blocks' `cbr`
commands run in turn. A `toml NAME` block is saved under that name, and a `text output` block is
what the block before it printed. One marked `not-run` needs a server or data that is not at hand.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cbr.core import limits
from tests.samples import BATTLES, ROOT, slow
from tests.systems import needs_source

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_page_runs_and_its_links_lead_somewhere(page, tmp_path, monkeypatch, run, capsys):
    for name in ("docs", "schemas"):
        shutil.copytree(ROOT / name, tmp_path / name)  # On Windows, a link takes a privilege.
    monkeypatch.chdir(tmp_path)
    text, names, said = page.read_text("utf-8"), {}, ""
    for language, block in re.findall(r"^```([^\n]*)\n(.*?)^```", text, re.M | re.S):
        if language == "python":
            exec(block, names)
            said = capsys.readouterr().out
        if language.startswith("toml "):
            Path(language.split()[1]).write_text(block, "utf-8")
        for line in block.replace("\\\n", "").splitlines() if language == "sh" else ():
            command, _, output = line.partition(" > ")
            if command.startswith("cbr ") and not command.startswith("cbr serve"):
                said = run(*shlex.split(command, comments=True)[1:])
                if output:
                    Path(output.split()[0]).write_text(said, "utf-8")
        if language == "text output":
            assert said.split()[-len(block.split()) :] == block.split()
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target


def test_the_docs_state_every_limit():
    text = (ROOT / "docs" / "files.md").read_text("utf-8")
    assert all(f"| {value:,} " in text for name, value in vars(limits).items() if name.isupper())


@needs_source
def test_every_file_that_the_architecture_names_exists():
    text = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    paths = re.findall(r"`((?:cbr|backends|models|native|tests|docs)/[\w/.]*)`", text)
    assert len(paths) > 30
    assert [path for path in paths if not (ROOT / path).exists()] == []


@pytest.fixture
def example(tmp_path):
    """Runs a script of docs/examples in a copy of the manual, and gives what it printed."""
    for name in ("docs", "schemas"):
        shutil.copytree(ROOT / name, tmp_path / name)
    folder = tmp_path / "docs" / "examples"
    return lambda name: subprocess.check_output([sys.executable, folder / name], text=True)


@pytest.mark.parametrize(
    ("script", "printed"), [slow("incidents.py", "Disk full"), slow("skirmish.py", "%")]
)
def test_the_example_script_runs(example, script, printed):
    assert printed in example(script)


@pytest.mark.slow
def test_the_sample_data_and_the_picture_come_from_their_scripts(example, tmp_path):
    assert example("simulate_battles.py").splitlines() == BATTLES.read_text().splitlines()
    picture = tmp_path / "docs" / "curves.png"
    picture.unlink()
    example("curves.py")
    assert picture.read_bytes().startswith(b"\x89PNG")
