"""A host of an exported model, and the checks of its answers against the engine's."""

import io
import json
from collections import Counter

import numpy as np
import onnxruntime
import pytest

from cbr.core import values
from cbr.core.paths import value_at
from cbr.similarity.grid import flattened


def session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _index(feature, value):
    normalise = {"boolean": values.boolean, "text": values.normalised}.get(
        feature["type"], values.category
    )
    normalise = values.spelling if feature["case_sensitive"] else normalise
    labels = [None if x is None else normalise(x) for x in feature["categories"]]
    label = None if value is None else normalise(value)
    return labels.index(label) if label in labels else -1


def _columns(feature, value):
    kind = feature["type"]
    if kind in ("numeric", "date", "position"):
        return {"numeric": float, "date": values.days, "position": values.position}[kind](value)
    if kind in ("tags", "bag"):
        columns = np.zeros(feature["width"])
        counts = dict.fromkeys(map(values.category, value), 1) if kind == "tags" else value
        for name, count in (Counter(counts) if type(counts) is list else counts).items():
            if (at := _index(feature, name) + 1) or count:
                columns[at] += np.nan if count is None else count
        return columns
    if kind == "grid":
        shape, cells = flattened(value, feature["letters"])
        columns = np.full(feature["width"], np.nan)
        columns[0] = feature["shapes"].index(list(shape)) if [*shape] in feature["shapes"] else -1
        for at, cell in enumerate(cells if columns[0] >= 0 else (), 1):
            columns[at] = np.nan if cell in feature["unseen"] else _index(feature, cell)
        return columns
    return _index(feature, value)


class Host:
    def __init__(self, base=None, model=None, **keywords):
        if base:
            base.to_onnx(file := io.BytesIO(), **keywords)
        self.model = model or file.getvalue()
        self.session = session(self.model)
        self.about = json.loads(self.session.get_modelmeta().custom_metadata_map["cbr"])

    def encode(self, query):
        row = np.full(self.about["columns"], np.nan, np.float32)
        for feature in self.about["features"] + self.about["fields"]:
            if (value := value_at(query, feature["name"])) is not None:
                row[feature["at"] : feature["at"] + feature["width"]] = _columns(feature, value)
        return row

    def feed(self, queries, amongs=None, chance=None):
        """`chance` has `explore` and a random number for each query."""
        about, feed = self.about, {"query": np.array([self.encode(x) for x in queries])}
        if chance is not None:
            feed["query"] = np.hstack([feed["query"], np.array(chance, np.float32)])
        if about["advice"] in ("support", "reward"):
            amongs = amongs or [None] * len(queries)
            self.options = [*about["solutions"]]
            self.options += dict.fromkeys(
                x for among in amongs for x in among or () if x not in about["solutions"]
            )
            usual = [
                0.5 if at in about["only_forced"] else 1 for at in range(len(about["solutions"]))
            ]
            usual += [0] * (len(self.options) - len(usual))
            legal = [[x in among for x in self.options] if among else usual for among in amongs]
            feed["legal"] = np.array(legal, np.float32)
        if "cases" in about:
            feed["cases"] = np.array(about["cases"], np.float32).reshape(-1, about["columns"])
            feed["experience"] = np.array(about["experience"], np.float32).reshape(-1, 4)
            if any(time is not None for time in about["times"]):
                times = np.array(about["times"], float)
                ages = (np.nanmax(times) - times).astype(np.float32)
                feed["experience"] = np.column_stack([feed["experience"], ages])
        return feed

    def run(self, queries, amongs=None, chance=None):
        """Each answer also has the advised `solution`, or None."""
        names = [each.name for each in self.session.get_outputs()]
        outputs = self.session.run(names, self.feed(queries, amongs, chance))
        answers = [dict(zip(names, answer, strict=True)) for answer in zip(*outputs, strict=True)]
        for answer in answers if self.about["advice"] else ():
            if self.about["advice"] == "estimate":
                value = answer["advice"].item()
                answer["solution"] = None if np.isnan(value) else value
            else:
                answer["solution"] = (
                    self.options[answer["choice"]] if answer["choice"] >= 0 else None
                )
        return answers


def close(expected, tolerance=1e-5):
    return pytest.approx(expected, abs=tolerance, rel=tolerance, nan_ok=True)


def check_matches(base, about, query, answer):
    matches, rows = base.retrieve(query, k=about["k"]), answer["rows"].tolist()
    assert [about["ids"][row] for row in rows if row >= 0] == [match.id for match in matches]
    blanks = len(rows) - len(matches)
    assert answer["scores"].tolist() == close([match.score for match in matches] + [0] * blanks)
    for match, found in zip(matches, answer["contributions"].tolist(), strict=False):
        parts = {row.name: row.value for row in match.breakdown}
        assert found == close([parts.get(feature["name"], 0) for feature in about["features"]])


def check_advice(base, about, query, among, answer, *, k="given", tolerance=1e-5):
    """With `k=None`, the engine advises by its own method."""
    advice = base.recommend(query, among=among, **({"k": about["k"]} if k else {}))
    figures_of = answer["advice"].tolist()
    if about["advice"] == "estimate":
        expected = np.nan if advice.solution is None else advice.solution
        assert figures_of == [close(expected, tolerance)]
    else:
        figures = {
            x.solution: x.support if x.expected_reward is None else x.expected_reward
            for x in advice.options
        }
        has_precedent = any(x.cases for x in advice.options) or base.schema.reuse_settings.costs
        figures = figures if has_precedent else {}
        rated = advice.options and advice.options[0].expected_reward is not None
        illegal = about["reward_range"][0] if rated else 0
        expected = [figures.get(x, illegal) for x in about["solutions"]]
        assert figures_of[: len(expected)] == close(expected, tolerance)
        assert answer["solution"] == advice.solution
        if figures and advice.solution is not None and not base.schema.reuse_settings.costs:
            is_first = answer["advice"].argmax() == answer["choice"]
            assert is_first or base.schema.reuse_settings.balance
    assert answer["confidence"] == close(advice.confidence, max(10 * tolerance, 1e-3))
    if "cases" not in about and advice.novelty is not None:
        assert answer["novelty"] == pytest.approx(advice.novelty, abs=1e-6)


def check(world, host, queries, **keywords):
    """In one batch, so that each query is seen to be answered on its own."""
    about, rng = host.about, world.rng
    solutions = about["solutions"]
    amongs = [
        [x for x in solutions if rng.random() < 0.7] or solutions or None
        for _ in range(len(queries))
    ]
    for query, among, answer in zip(queries, amongs, host.run(queries, amongs), strict=True):
        if query:
            check_matches(world.base, about, query, answer)
        else:
            assert not answer["scores"].any()
        check_advice(world.base, about, query, among, answer, **keywords)
