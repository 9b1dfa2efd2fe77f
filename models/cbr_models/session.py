"""An ONNX model that takes tokens, whatever it calls its inputs."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbr.errors import InputError, Unavailable, listing, printable, show, unknown

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read when onnxruntime loads.

import onnxruntime

ALIASES = {
    "input_ids": "input_ids",
    "attention_mask": "attention_mask",
    "input_mask": "attention_mask",
    "token_type_ids": "token_type_ids",
    "segment_ids": "token_type_ids",
    "position_ids": "position_ids",
}
HIDDEN_STATES = ("last_hidden_state", "token_embeddings")
_TYPES = {"tensor(int32)": np.int32, "tensor(float)": np.float32, "tensor(bool)": np.bool_}
Tokens = Mapping[str, NDArray[np.int64]]


class Session:
    def __init__(self, path: Path, inputs: Mapping[str, str] | None = None) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no base class.
            raise Unavailable(f"Cannot load {path}: {printable(str(error)[:300])}") from error
        declared = {each.name: each.type for each in self._session.get_inputs()}
        undeclared = (inputs or {}).keys() - declared.keys()
        if undeclared:
            raise unknown("model input", next(iter(undeclared)), declared, "inputs")
        roles = ALIASES | dict(inputs or {})
        without_role = declared.keys() - roles.keys()
        if without_role:
            name = min(without_role)
            raise InputError(
                f"Cannot tell what the model's input {show(name)} takes. Its inputs are: "
                f'{listing(declared)}. Add inputs = {{ {show(name)} = "input_ids" }} to the '
                'model\'s settings, or "attention_mask", "token_type_ids" or "position_ids".'
            )
        self._feeds = {
            name: (roles[name], _TYPES.get(kind, np.int64)) for name, kind in declared.items()
        }
        self.outputs: list[str] = [each.name for each in self._session.get_outputs()]

    def output(self, *preferred: str) -> str:
        """The first of the preferred outputs that the model has, or else its own first."""
        return next((name for name in preferred if name in self.outputs), self.outputs[0])

    def run(self, tokens: Tokens, output: str) -> NDArray[Any]:
        feeds: dict[str, NDArray[Any]] = {
            name: tokens[role].astype(kind) for name, (role, kind) in self._feeds.items()
        }
        try:
            return np.asarray(self._session.run([output], feeds)[0])
        except Exception as error:
            raise Unavailable(
                f"The model failed on texts of {tokens['input_ids'].shape[1]} tokens. If that is "
                f"more than it takes, lower max_length. It said: {printable(str(error)[:300])}"
            ) from error
