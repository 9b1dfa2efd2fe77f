import csv
import io
import json

import pytest

import cbr
from tests.samples import TENANTS, memory
from tests.service.clients import client

CASES = [{"tenant": tenant, "id": at, "x": at} for at, tenant in enumerate("abb")]


@pytest.fixture
def base():
    base = memory(TENANTS, CASES)
    base.record_outcome(CASES[0], 0.5, at=3, event_id="e")
    return base


def test_json_lines_restore_cases_and_outcomes(base, tmp_path):
    base.export(tmp_path / "all.jsonl")
    copy = memory(TENANTS, cbr.read(tmp_path / "all.jsonl"))
    assert (copy.cases(), copy.outcomes(CASES[0])) == (CASES, base.outcomes(CASES[0]))
    reply = client(base).post("/v1/export", json={"identity": {"tenant": "b"}})
    assert list(map(json.loads, reply.text.splitlines())) == CASES[1:]


def test_a_table_has_the_outcomes_in_a_column_of_their_own(base):
    base.export(file := io.BytesIO(), {"tenant": "a"}, format="csv")
    header, row = csv.reader(file.getvalue().decode("utf-8-sig").splitlines())
    assert (header, row[:3]) == (["tenant", "id", "x", "_cbr"], ["a", "0", "0"])
    assert json.loads(row[3]) == {"outcomes": [{"event_id": "e", "reward": 0.5, "at": 3}]}


def test_a_failed_export_leaves_the_earlier_file(base, tmp_path):
    (path := tmp_path / "all.xlsx").write_text("earlier")
    base.add(CASES[0] | {"notes": "x" * 40_000})
    for output, message in [
        (path, "Excel holds"),
        (tmp_path / "all.pdf", 'Unknown format "pdf"'),
        (tmp_path / "absent" / "all.csv", "no folder"),
        (io.StringIO(), 'open with "wb"'),
    ]:
        with pytest.raises(cbr.InputError, match=message):
            base.export(output)
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(path, "earlier")]


def test_info_and_count_keep_to_the_partitions_asked_for(base):
    assert [(x.identity, x.cases) for x in base.info().partitions] == [
        ({"tenant": "b"}, 2),
        ({"tenant": "a"}, 1),
    ]
    found = [base.info({"tenant": x}) for x in ("a", "b", [])]
    assert [(x.cases, x.outcomes) for x in found] == [(1, 1), (2, 0), (0, 0)]
    assert (base.count({"tenant": "b"}), len(base.cases(limit=2))) == (2, 2)
