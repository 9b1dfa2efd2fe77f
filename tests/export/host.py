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
        for feature in self.about["features"]:
            if (value := value_at(query, feature["name"])) is not None:
                row[feature["at"] : feature["at"] + feature["width"]] = _columns(feature, value)
        return row

    def feed(self, queries, amongs=None):
        about, feed = self.about, {"query": np.array([self.encode(x) for x in queries])}
        if about["advice"] in ("support", "reward"):
            amongs = amongs or [about["solutions"]] * len(queries)
            legal = [[x in among for x in about["solutions"]] for among in amongs]
            feed["legal"] = np.array(legal, np.float32)
        for name, width in (("cases", about["columns"]), ("experience", 4)) * ("cases" in about):
            feed[name] = np.array(about[name], np.float32).reshape(-1, width)
        return feed

    def run(self, queries, amongs=None):
        names = [each.name for each in self.session.get_outputs()]
        answers = zip(*self.session.run(names, self.feed(queries, amongs)), strict=True)
        return [dict(zip(names, answer, strict=True)) for answer in answers]


def close(expected):
    return pytest.approx(expected, abs=1e-5, rel=1e-5, nan_ok=True)


def check_matches(base, about, query, answer):
    matches, rows = base.retrieve(query, k=about["k"]), answer["rows"].tolist()
    assert [about["ids"][row] for row in rows if row >= 0] == [match.id for match in matches]
    blanks = len(rows) - len(matches)
    assert answer["scores"].tolist() == close([match.score for match in matches] + [0] * blanks)
    for match, found in zip(matches, answer["contributions"].tolist(), strict=False):
        parts = {row.name: row.value for row in match.breakdown}
        assert found == close([parts.get(feature["name"], 0) for feature in about["features"]])


def check_advice(base, about, query, among, found):
    advice = base.recommend(query, among=among, k=about["k"])
    if about["advice"] == "estimate":
        assert found.item() == close(np.nan if advice.solution is None else advice.solution)
        return
    figures = {
        x.solution: x.support if x.expected_reward is None else x.expected_reward
        for x in advice.options
    }
    figures = figures if any(x.cases for x in advice.options) else {}
    rated = advice.options[0].expected_reward is not None
    illegal = about["reward_range"][0] if rated else 0
    assert found.tolist() == close([figures.get(x, illegal) for x in about["solutions"]])
    if advice.solution is not None:
        assert about["solutions"][found.argmax()] == advice.solution


def check(world, host, queries):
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
        check_advice(world.base, about, query, among, answer["advice"])
