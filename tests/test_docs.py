"""The manual runs. In each page, the `python` blocks share their names, and the `sh` blocks' `cbr`
commands run in turn. A `toml NAME` block is saved under that name, and a `text output` block is
the end of what the block before it printed, or the start if its last line is `...`. An `sh serve`
block starts the service for the blocks after it. A block marked `not-run` needs a server or data
that is not at hand.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cbr.core import limits
from tests.samples import ROOT, slow
from tests.systems import needs_source

DOCS = ROOT / "docs"
GUIDES = sorted(DOCS.glob("guides/*.md"))
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md")), *map(slow, GUIDES)]
BLOCK = re.compile(r"^```([^\n]*)\n(.*?)^```", re.M | re.S)
DEFAULT_ADDRESS = "http://127.0.0.1:8000"


def commands_in(block):
    """The words of each `cbr` command, and the file that its output goes to, if any."""
    for line in block.replace("\\\n", "").splitlines():
        command, _, output = line.partition(" > ")
        if command.startswith("cbr "):
            yield shlex.split(command, comments=True)[1:], output and output.split()[0]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_page_runs(page, tmp_path, monkeypatch, run, serve, capsys):
    for name in ("docs", "schemas"):
        shutil.copytree(ROOT / name, tmp_path / name)  # On Windows, a link takes a privilege.
    monkeypatch.chdir(tmp_path)
    names, said, address = {}, "", DEFAULT_ADDRESS
    for language, block in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(block.replace(DEFAULT_ADDRESS, address), names)
            said = capsys.readouterr().out
        elif language.startswith("toml "):
            Path(language.split()[1]).write_text(block, "utf-8")
        elif language == "sh serve":
            ((words, _),) = commands_in(block)
            address = serve(*words[1:]).url.rstrip("/")
        elif language == "sh":
            for words, output in commands_in(block):
                if words[0] != "serve":
                    said = run(*words)
                if output:
                    Path(output).write_text(said, "utf-8")
        elif language == "text output" and block.endswith("\n...\n"):
            start = block.split()[:-1]
            assert said.split()[: len(start)] == start
        elif language == "text output":
            assert said.split()[-len(block.split()) :] == block.split()


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_when_the_pages_are_read_as_files():
    broken = []
    for page in [*ROOT.glob("*.md"), *DOCS.rglob("*.md")]:
        prose = BLOCK.sub("", page.read_text("utf-8"))
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_sites_navigation_has_every_page():
    listed = re.findall(r"\S+\.md", (ROOT / "mkdocs.yml").read_text("utf-8"))
    assert sorted(DOCS / name for name in listed) == sorted(DOCS.rglob("*.md"))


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


@pytest.mark.parametrize(
    ("name", "file"), [("battles", "skirmish"), ("sales", "house_sales"), ("offers", "offers")]
)
def test_the_simulated_data_comes_from_its_script(example, name, file):
    stored = (DOCS / "examples" / f"{file}.csv").read_text()
    assert example(f"simulate_{name}.py").splitlines() == stored.splitlines()


@pytest.mark.slow
def test_the_picture_of_the_curves_comes_from_its_script(example, tmp_path):
    picture = tmp_path / "docs" / "curves.png"
    picture.unlink()
    example("curves.py")
    assert picture.read_bytes().startswith(b"\x89PNG")
