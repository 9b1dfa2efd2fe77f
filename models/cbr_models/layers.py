"""The layers that a model of sentence-transformers applies after pooling, by its modules.json."""

import json
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

import attrs
import numpy as np

from cbr.core.arrays import Singles
from cbr.errors import InputError, Unavailable, printable, show
from cbr_models.files import ModelFiles, digest
from cbr_models.pooling import normalised

Layer = Callable[[Singles], Singles]
_ACTIVATIONS: dict[str, Layer] = {
    "Identity": lambda x: x,
    "Tanh": np.tanh,
    "ReLU": lambda x: np.maximum(x, 0),
}
_DENSE_KEYS = {"in_features", "out_features", "bias", "activation_function"}
_DONE_ELSEWHERE = {"Transformer", "Pooling", "Dropout"}  # Dropout acts only in training.
_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}


@attrs.frozen(eq=False)
class Dense:
    weight: Singles
    bias: Singles | float
    activation: Layer
    fingerprint: str

    def __call__(self, vectors: Singles) -> Singles:
        if vectors.shape[1] != self.weight.shape[1]:
            raise InputError(
                f"The model's Dense layer takes {self.weight.shape[1]:,} numbers, and its pooling "
                f"gives {vectors.shape[1]:,}. Check the model's file and pooling."
            )
        return self.activation(np.asarray(vectors @ self.weight.T + self.bias))


def _tensors(path: Path) -> dict[str, Singles]:
    """A safetensors file is the length of a JSON header, that header, and the tensors' bytes."""
    content = path.read_bytes()
    data_start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:data_start])
    header.pop("__metadata__", None)
    tensors = {}
    for name, entry in header.items():
        start, end = entry["data_offsets"]
        values = np.frombuffer(
            content[data_start + start : data_start + end], _TYPES[entry["dtype"]]
        )
        if entry["dtype"] == "BF16":  # The upper half of a float32.
            values = (values.astype(np.uint32) << 16).view(np.float32)
        tensors[name] = values.astype(np.float32).reshape(entry["shape"])
    return tensors


def _refusal(files: ModelFiles, what: str) -> InputError:
    return InputError(
        f"The model {show(files.name)} has {what}, which cbr cannot apply. Without it the vectors "
        'would be wrong. Export the whole model to ONNX with an output "sentence_embedding", or '
        "pass it as an encoder object."
    )


def _dense(files: ModelFiles, folder: PurePosixPath) -> Dense:
    config_file = files.get(f"{folder}/config.json")
    weights_file = files.get(f"{folder}/model.safetensors")
    if not config_file or not weights_file:
        raise _refusal(
            files, f"a Dense layer without config.json and model.safetensors in {folder}"
        )
    config = dict(json.loads(config_file.read_bytes()))
    for key in sorted(config.keys() - _DENSE_KEYS):
        if config[key] and config[key] != "sentence_embedding":
            raise _refusal(files, f"a Dense layer with the setting {show(key)}")
    activation = config["activation_function"].rpartition(".")[2]
    if activation not in _ACTIVATIONS:
        raise _refusal(files, f"a Dense layer with the activation {show(activation)}")
    tensors = _tensors(weights_file)
    return Dense(
        tensors["linear.weight"],
        tensors.get("linear.bias", 0.0),
        _ACTIVATIONS[activation],
        f"{activation}:{digest(weights_file)}",
    )


def _layers(files: ModelFiles, modules: list[dict[str, Any]]) -> list[Layer]:
    layers: list[Layer] = []
    for module in modules:
        kind, folder = module["type"].rpartition(".")[2], PurePosixPath(module["path"])
        if kind == "Dense":
            layers.append(_dense(files, folder))
        elif kind == "Normalize":
            layers.append(normalised)
        elif kind not in _DONE_ELSEWHERE:
            raise _refusal(files, f"the module {show(module['type'])}")
    while layers and layers[-1] is normalised:  # Every vector is normalised at the end anyway.
        layers.pop()
    return layers


def declared(files: ModelFiles) -> list[Layer]:
    path = files.modules()
    try:
        return _layers(files, json.loads(path.read_bytes())) if path else []
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        cause = printable(f"{type(error).__name__}: {error}"[:200])
        raise Unavailable(f"Cannot load the modules that {path} lists. {cause}.") from None


def fingerprint(layers: list[Layer]) -> str:
    """What the layers add to a model's fingerprint."""
    return "".join(f"+{x.fingerprint if isinstance(x, Dense) else 'Normalize'}" for x in layers)
