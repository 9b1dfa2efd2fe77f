"""The examples in docstrings. pytest's own collector would load the source of a compiled module."""

import ast
import doctest
import importlib

import pytest

from cbr.similarity.measure import similarities
from tests.samples import ROOT

FOLDERS = {ROOT: "cbr", ROOT / "backends": "cbr_backends", ROOT / "models": "cbr_models"}
MODULES = {
    ".".join(path.relative_to(folder).with_suffix("").parts).removesuffix(".__init__"): path
    for folder, package in FOLDERS.items()
    for path in sorted((folder / package).rglob("*.py"))
    if ">>>" in path.read_text("utf-8")
}


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_give_what_they_say(name):
    runner, parser = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS), doctest.DocTestParser()
    for node in ast.walk(ast.parse(MODULES[name].read_text("utf-8"))):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            names = {"similarities": similarities} | vars(importlib.import_module(name))
            runner.run(parser.get_doctest(ast.get_docstring(node) or "", names, name, None, 0))
    assert runner.tries
    assert not runner.failures
