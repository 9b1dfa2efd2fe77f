import json

import cbr
from cbr_backends import MemoryBackend
from tests.samples import WORD, scores


def test_a_base_that_was_stored_with_a_file_name_for_a_taxonomy_still_opens():
    cbr.open(backend := MemoryBackend(), {"features": {"make": WORD}}).add({"make": "audi"})
    header = json.loads(backend.read_header())
    header["schema"]["features"]["make"]["taxonomy"] = "makes.yaml"
    backend.write_header(json.dumps(header))
    assert scores(cbr.open(backend).retrieve({"make": "audi"})) == [1]
