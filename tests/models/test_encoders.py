import json
import math

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import cbr
from cbr_models.cross_encoder import CrossEncoder
from cbr_models.dense import DenseEncoder
from cbr_models.splade import SpladeEncoder
from tests.samples import TOY

VOCABULARY = {"[UNK]": 0, "a": 1, "b": 2, "q": 3}
STATES = np.array([[9, 9], [1, 0], [0, 1], [-3, 2]], np.float32)  # Padding looks up [9, 9].
MINILM = "Xenova/all-MiniLM-L6-v2"


def model(
    folder, inputs=("input_ids", "attention_mask"), pooled=False, states=STATES, weights=None
):
    """A graph that looks up each token's state, and with `pooled` takes their maximum."""
    nodes = [helper.make_node("Gather", ["states", inputs[0]], ["tokens"])]
    nodes += [helper.make_node("ReduceMax", ["tokens"], ["pooled"], axes=[1], keepdims=0)] * pooled
    graph = helper.make_graph(
        nodes,
        "lookup",
        [
            helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "length"])
            for name in inputs
        ],
        [helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, None)],
        [numpy_helper.from_array(states, "states")],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8),
        folder / "model.onnx",
        save_as_external_data=bool(weights),
        location=weights,
        size_threshold=0,
    )
    pieces = {
        "type": "WordPiece",
        "vocab": VOCABULARY,
        "unk_token": "[UNK]",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 99,
    }
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": pieces,
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return str(folder)


def declare(folder, pooling):
    (folder / "1_Pooling").mkdir(exist_ok=True)
    (folder / "1_Pooling" / "config.json").write_text(json.dumps(pooling))


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"pooling_mode": "cls"}, [1, 0]),
        ({"pooling_mode": "lasttoken"}, [-3, 2]),
        ({"pooling_mode_lasttoken": True, "pooling_mode_mean_tokens": False}, [-3, 2]),
        ({"pooling_mode_max_tokens": True}, [1, 2]),
        ({"pooling_mode_weightedmean_tokens": True}, [1 - 9, 2 + 6]),
        ({"pooling_mode": ["cls", "mean"]}, [1, 0, -2 / 3, 1]),
    ],
)
def test_pooling_is_as_the_model_declares(tmp_path, config, expected):
    declare(tmp_path, config)
    found = DenseEncoder.load(model(tmp_path)).encode_documents(["a b q", "b b b b b"])[0]
    assert np.allclose(found, expected / np.linalg.norm(expected))


def test_an_unknown_pooling_is_refused(tmp_path):
    declare(tmp_path, {"pooling_mode": "attention"})
    with pytest.raises(cbr.InputError, match='pooling "attention"'):
        DenseEncoder.load(model(tmp_path))


def test_a_base_keeps_the_pooling_that_it_was_encoded_with_until_it_is_migrated(tmp_path):
    schema = {"search": {"fields": ["notes"], "dense": model(tmp_path)}}
    with cbr.open(tmp_path / "base", schema) as base:
        base.add({"notes": "a b"})
    declare(tmp_path, {"pooling_mode": "lasttoken"})
    with cbr.open(tmp_path / "base") as base:
        base.migrate(copy := cbr.open(":memory:", schema))
        found = [each.retrieve(text="a a a b")[0].score for each in (base, copy)]
    assert found == pytest.approx([4 / 20**0.5, 1])


def test_external_weights_are_part_of_the_fingerprint(tmp_path):
    first = DenseEncoder.load(model(tmp_path, weights="weights.bin")).fingerprint
    (tmp_path / "weights.bin").write_bytes((STATES * 2).tobytes())
    assert DenseEncoder.load(str(tmp_path)).fingerprint != first
    graph_alone = first.partition("-")[0]
    assert DenseEncoder.load(str(tmp_path), known=graph_alone).fingerprint == graph_alone


def test_position_ids_count_the_tokens(tmp_path):
    found = DenseEncoder.load(model(tmp_path, ("position_ids", "input_ids"))).encode_query("q q")
    assert np.allclose(found, np.array([10, 9]) / 181**0.5)


@pytest.mark.parametrize(("states", "logits"), [(STATES[:, 1:], [1, 2]), (STATES, [0, 1])])
def test_a_cross_encoder_gives_the_chance_of_its_logits(tmp_path, states, logits):
    encoder = CrossEncoder.load(model(tmp_path, pooled=True, states=states))
    assert encoder([("a", "b"), ("a", "q")]) == pytest.approx(
        [1 / (1 + math.exp(-x)) for x in logits]
    )


def test_a_real_tokenizer_tells_a_pairs_texts_apart_and_a_dense_model_is_no_cross_encoder():
    encoder = CrossEncoder.load(MINILM)
    ((_, tokens),) = encoder.batcher.batches([("cat", "a dog")])
    assert tokens["token_type_ids"].tolist() == [[0, 0, 0, 1, 1, 1]]
    with pytest.raises(cbr.InputError, match="no cross-encoder"):
        encoder([("cat", "a dog")])


@pytest.mark.parametrize(
    "inputs",
    [("input_ids", "attention_mask", "token_type_ids"), ("input_ids", "input_mask", "segment_ids")],
)
def test_mean_pooling_leaves_out_padding_and_keeps_the_order(tmp_path, inputs):
    vectors = DenseEncoder.load(model(tmp_path, inputs)).encode_documents(["a b", "b b b"])
    assert np.allclose(vectors, [[0.5**0.5] * 2, [0, 1]])


def test_cls_pooling_prefixes_and_the_length_limit(tmp_path):
    encoder = DenseEncoder.load(
        model(tmp_path), pooling="cls", query_prefix="b ", document_prefix="a "
    )
    assert np.allclose(
        [encoder.encode_query("a"), *encoder.encode_documents(["b"])], [[0, 1], [1, 0]]
    )
    assert np.allclose(
        DenseEncoder.load(str(tmp_path), max_length=3).encode_query("a a a b"), [1, 0]
    )


def test_an_unplaced_input_is_named_and_can_be_overridden(tmp_path):
    folder = model(tmp_path, ("words", "attention_mask"))
    with pytest.raises(cbr.InputError, match="Its inputs are: words, attention_mask"):
        DenseEncoder.load(folder)
    assert np.allclose(
        DenseEncoder.load(folder, inputs={"words": "input_ids"}).encode_query("a"), [1, 0]
    )


def test_splade_pools_logits_alike_alone_and_in_a_batch(tmp_path):
    encoder = SpladeEncoder.load(model(tmp_path))
    alone = encoder.encode_query("q")
    assert (alone.indices, alone.values) == ([1], pytest.approx([math.log(3)]))
    assert encoder.encode_documents(["a b a", "q"])[1] == alone


def test_splade_takes_weights_that_the_model_pooled(tmp_path):
    assert SpladeEncoder.load(model(tmp_path, pooled=True)).encode_query("a q") == ([0, 1], [1, 2])


def test_another_model_is_refused_by_name(tmp_path):
    (folder := tmp_path / "model").mkdir()
    schema = {"search": {"fields": ["notes"], "dense": model(folder)}}
    with cbr.open(tmp_path / "base", schema) as base:
        base.add({"notes": "a b"})
    with pytest.raises(cbr.InputError, match=r'search\.dense is "other/model"'):
        cbr.open(tmp_path / "base", {"search": {"fields": ["notes"], "dense": "other/model"}})
    model(folder, states=STATES * 2)
    with cbr.open(tmp_path / "base") as base, pytest.raises(cbr.InputError, match="fingerprint"):
        base.retrieve(text="a")


def test_a_real_model_finds_meaning_and_reads_past_128_tokens():
    with cbr.open(":memory:", {"search": {"fields": ["notes"], "dense": MINILM}}) as base:
        base.add({"id": word, "notes": "the " * 150 + word} for word in ("cat", "volcano"))
        assert [base.retrieve(text=text)[0].id for text in ("kitten", "lava")] == ["cat", "volcano"]


@pytest.mark.parametrize("model", [MINILM, "toy"])
def test_a_dense_model_is_refused_as_splade(model):
    own = TOY if model == "toy" else {}
    base = cbr.open(":memory:", {"search": {"fields": ["notes"], "splade": model}}, **own)
    with pytest.raises(cbr.Error, match=r"no SPLADE model.*384 numbers|gave a dense vector"):
        base.add({"notes": "cat"})
    assert len(base) == 0
