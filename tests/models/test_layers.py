"""What a model's modules.json lists after pooling is applied, or refused."""

import json

import numpy as np
import onnx
import pytest

import cbr
from cbr_models.dense import DenseEncoder
from tests.models.test_encoders import declare, model

WEIGHT = np.array([[1, 2], [0, -1], [4, 0.5]], np.float32)
BIAS = np.array([0.5, 0, -1], np.float32)
MEAN = np.array([0.25, 0.75])  # Of the states of TEXT.
TEXT = "a b b b"
TANH = "torch.nn.modules.activation.Tanh"


def unit(vector):
    return vector / np.linalg.norm(vector)


def list_modules(folder, *kinds):
    declare(folder, {"pooling_mode": "mean"})
    modules = [
        {"path": f"{at}_{kind}" if at else "", "type": f"sentence_transformers.models.{kind}"}
        for at, kind in enumerate(["Transformer", "Pooling", *kinds])
    ]
    (folder / "modules.json").write_text(json.dumps(modules))


def write_dense(folder, weight=WEIGHT, bias=BIAS, dtype="F32", **config):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, tensor in {"linear.weight": weight, "linear.bias": bias}.items():
        if tensor is not None:
            halves = tensor.view("<u2").ravel()[1::2]
            raw = {"F32": tensor, "F16": tensor.astype("<f2"), "BF16": halves}[dtype].tobytes()
            span = [len(data), len(data) + len(raw)]
            header[name] = {"dtype": dtype, "shape": tensor.shape, "data_offsets": span}
            data += raw
    text = json.dumps(header).encode()
    folder.mkdir(exist_ok=True)
    (folder / "model.safetensors").write_bytes(len(text).to_bytes(8, "little") + text + data)
    (folder / "config.json").write_text(json.dumps({"activation_function": TANH} | config))


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    model(folder)
    list_modules(folder, "Dense", "Normalize")
    write_dense(folder / "2_Dense")
    return folder


def encoded(folder, **settings):
    return DenseEncoder.load(str(folder), **settings).encode_query(TEXT)


@pytest.mark.parametrize("dtype", ["F32", "F16", "BF16"])
def test_a_dense_layer_is_applied_to_the_pooled_vector(folder, dtype):
    write_dense(folder / "2_Dense", dtype=dtype)
    assert np.allclose(encoded(folder), unit(np.tanh(WEIGHT @ MEAN + BIAS)))


def test_layers_are_applied_in_their_order(folder):
    list_modules(folder, "Dense", "Normalize", "Dense")
    second = WEIGHT.T.copy()
    write_dense(folder / "4_Dense", second, None)
    expected = np.tanh(second @ unit(np.tanh(WEIGHT @ MEAN + BIAS)))
    assert np.allclose(encoded(folder), unit(expected))


def test_a_last_normalisation_changes_no_fingerprint_and_other_weights_do(folder):
    def fingerprint():
        return DenseEncoder.load(str(folder)).fingerprint

    first = fingerprint()
    write_dense(folder / "2_Dense", WEIGHT * 2)
    second = fingerprint()
    list_modules(folder, "Normalize")
    plain = fingerprint()
    (folder / "modules.json").unlink()
    assert len({first, second, plain}) == 3
    assert fingerprint() == plain


@pytest.mark.parametrize(
    ("change", "told"),
    [
        (lambda x: list_modules(x, "LayerNorm"), "module .*LayerNorm"),
        (lambda x: write_dense(x / "2_Dense", activation_function="torch.nn.Mish"), "Mish"),
        (lambda x: write_dense(x / "2_Dense", use_residual=True), "use_residual"),
        (lambda x: (x / "2_Dense/model.safetensors").unlink(), "model.safetensors in 2_Dense"),
        (lambda x: write_dense(x / "2_Dense", WEIGHT.T.copy(), None), "takes 3 numbers"),
        (lambda x: (x / "2_Dense/model.safetensors").write_text("torn"), "Cannot load the modules"),
        (lambda x: (x / "modules.json").write_text("[1]"), "Cannot load the modules"),
    ],
)
def test_what_cannot_be_applied_is_refused_by_name(folder, change, told):
    change(folder)
    with pytest.raises(cbr.Error, match=told):
        encoded(folder)


def test_a_graph_that_holds_the_whole_model_is_used_as_it_is(folder):
    graph = onnx.load(model(folder, pooled=True) + "/model.onnx")
    for node, name in zip(
        graph.graph.node, ("token_embeddings", "sentence_embedding"), strict=True
    ):
        node.output[0] = name
    graph.graph.node[1].input[0] = graph.graph.output[0].name = "token_embeddings"
    graph.graph.output.add().CopyFrom(graph.graph.output[0])
    graph.graph.output[1].name = "sentence_embedding"
    onnx.save(graph, folder / "model.onnx")
    assert np.allclose(encoded(folder), unit(np.ones(2)))  # Its own pooling is the maximum.
    assert np.allclose(encoded(folder, pooling="mean"), unit(np.tanh(WEIGHT @ MEAN + BIAS)))


def test_a_base_that_was_encoded_without_the_layer_stays_so_until_it_is_migrated(folder, tmp_path):
    schema = {"search": {"fields": ["notes"], "dense": str(folder)}}
    list_modules(folder)
    with cbr.open(tmp_path / "base", schema) as base:
        base.add({"notes": TEXT})
    list_modules(folder, "Dense")
    with cbr.open(tmp_path / "base") as base:
        base.migrate(copy := cbr.open(":memory:", schema))
        found = [each.retrieve(text="b")[0].score for each in (base, copy)]
    stored, asked = (unit(np.tanh(WEIGHT @ x + BIAS)) for x in (MEAN, [0, 1]))
    assert found == pytest.approx([unit(MEAN)[1], stored @ asked])
