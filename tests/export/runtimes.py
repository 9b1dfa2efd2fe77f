"""Runs the clients in JavaScript, Java and C#. Each gives a result for each step of each suite."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.samples import ROOT

RUNNERS, CLIENTS = Path(__file__).with_name("runners"), ROOT / "clients"
WASM = CLIENTS / "javascript" / "node_modules" / "onnxruntime-web"
JARS = CLIENTS / "java" / "target" / "dependency"
JSON_NET = Path("/usr/lib/cli/Newtonsoft.Json-5.0/Newtonsoft.Json.dll")


def need(*programs, path):
    if not (all(map(shutil.which, programs)) and path.exists()):
        pytest.skip(f"needs {', '.join(programs)} and {path.name}; see docs/clients.md")


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=900).stdout


def _results(command, given, folder):
    path = folder / "given.json"
    path.write_text(json.dumps(given))
    return json.loads(output(*command, path))


def javascript(given, folder, script=RUNNERS / "run.mjs"):
    need("node", path=WASM)
    return _results(["node", script], given, folder)


def java(suites, folder):
    need("javac", "java", path=JARS)
    sources = [*(CLIENTS / "java" / "cbr").glob("*.java"), RUNNERS / "Run.java"]
    output("javac", "-cp", f"{JARS}/*", "-d", folder, *sources)
    return _results(["java", "-cp", f"{folder}:{JARS}/*", "Run"], suites, folder)


def csharp(suites, folder):
    need("mcs", "mono", path=JSON_NET)
    sources = [*(CLIENTS / "csharp").glob("*.cs"), RUNNERS / "Run.cs"]
    libraries = f"-r:{shutil.copy(JSON_NET, folder)}"
    output("mcs", libraries, f"-out:{folder / 'run.exe'}", *sources)
    return _results(["mono", folder / "run.exe"], suites, folder)
