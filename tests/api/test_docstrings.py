import importlib.metadata
import inspect
import re
import shutil
import subprocess
import sys
import typing

import attrs
import pytest

import cbr
from cbr.frontend import RANKING_SHAPES
from tests.api import public
from tests.samples import ROOT

CLASSES = {name: item for name, item in public.ITEMS.items() if inspect.isclass(item)}
CALLS = {name: item for name, item in public.ITEMS.items() if name not in CLASSES} | {
    f"{name}.{key}": member
    for name, kind in CLASSES.items()
    for key, member in public.members(kind).items()
    if callable(member)
}
BUILT_BY_USERS = [name for name in CLASSES if name.endswith(("Backend", "DataFile"))]


def documented(item, title):
    return list(public.entries(public.sections(item)[1].get(title, "")))


@pytest.mark.parametrize("name", [*CALLS, *BUILT_BY_USERS])
def test_a_call_documents_each_parameter_its_result_and_its_errors(name):
    call = CALLS.get(name) or CLASSES[name]
    (prose, sections), signature = public.sections(call), inspect.signature(call)
    given = [x for x in signature.parameters.values() if x.name != "self"]
    assert prose
    names = [f"**{x.name}" if x.kind is x.VAR_KEYWORD else x.name for x in given]
    assert documented(call, "Args") == names
    assert ("Returns" in sections) == (name in CALLS and signature.return_annotation is not None)
    if given and not name.startswith(("cbr.frontend", "cbr_backends")) and "to_dict" not in name:
        assert documented(call, "Raises")
    assert all(issubclass(getattr(cbr, error), cbr.Error) for error in documented(call, "Raises"))


@pytest.mark.parametrize("name", CLASSES)
def test_a_type_documents_each_attribute(name):
    kind = CLASSES[name]
    fields = attrs.fields_dict(kind) if attrs.has(kind) else inspect.get_annotations(kind)
    named = {x for x in fields if not x.startswith("_") and x not in ("reader", "measure")}
    assert set(documented(kind, "Attributes")) == named
    assert all(map(inspect.getdoc, [kind, *public.members(kind).values()]))


def test_every_type_that_a_call_returns_can_be_imported():
    def own_types(hint):
        if getattr(hint, "__module__", "").startswith("cbr") and inspect.isclass(hint):
            yield hint
        for part in typing.get_args(hint):
            yield from own_types(part)

    hints = [typing.get_type_hints(call).get("return") for call in CALLS.values()]
    for kind in CLASSES.values():
        attributes = typing.get_type_hints(kind)
        hints += [attributes[name] for name in documented(kind, "Attributes")]
        getters = [getattr(x, "fget", getattr(x, "func", x)) for x in public.members(kind).values()]
        hints += [typing.get_type_hints(getter).get("return") for getter in getters]
    found = {kind for hint in hints for kind in own_types(hint)}
    assert cbr.types.Option in found
    assert found <= set(CLASSES.values())


def test_the_keywords_that_an_editor_offers_are_those_that_are_checked():
    assert list(cbr.RankingKeywords.__annotations__) == list(RANKING_SHAPES)


def test_a_type_checker_sees_through_the_lazy_imports(tmp_path):
    pytest.importorskip("mypy")
    names = [f"cbr.{name}" for name in cbr.__all__] + ["cbr.types.Option", "cbr.__version__"]
    program = f"""import cbr
print({", ".join(names)})
ranking: cbr.RankingKeywords = {{"k": 3}}
advice: cbr.Advice = cbr.open(":memory:").recommend({{}}, **ranking)
advice.options[0].evidence[0].scoer
cbr.open(":memory:").retrieve(fusion="max")
"""
    (path := tmp_path / "program.py").write_text(program)
    said = subprocess.run(
        [sys.executable, "-m", "mypy", path], cwd=ROOT, capture_output=True, text=True
    ).stdout
    assert [line.split(":")[1] for line in said.splitlines() if "error:" in line] == ["5", "6"]


def test_the_version_is_the_installed_one():
    assert cbr.__version__ == importlib.metadata.version("cbr-engine")


@pytest.mark.slow
def test_the_sites_reference_has_every_public_call_and_type_and_nothing_private(tmp_path):
    pytest.importorskip("zensical")
    for name in ("docs", "cbr", "backends", "models"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "mkdocs.yml", tmp_path)
    subprocess.run([sys.executable, "-m", "zensical", "build"], cwd=tmp_path, check=True)
    page = (tmp_path / "site" / "reference" / "index.html").read_text("utf-8")
    headings = set(re.findall(r'<h\d id="([\w.]+)"', page))
    assert set(CLASSES) | set(CALLS) <= headings
    assert not [name for name in headings if "._" in name or name.endswith("_settings")]
