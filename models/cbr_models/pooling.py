"""From a state for each token to one vector, in the ways that sentence-transformers names."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbr.core.arrays import Singles
from cbr.errors import InputError, show

_Array = NDArray[Any]


def _sum(states: _Array, weights: _Array) -> _Array:
    return np.asarray((weights.astype(np.float32)[:, None, :] @ states)[:, 0])


def _mean(states: _Array, weights: _Array) -> _Array:
    return np.asarray(_sum(states, weights) / np.maximum(weights.sum(1, keepdims=True), 1))


MODES: dict[str, Callable[[_Array, _Array], _Array]] = {
    "cls": lambda states, mask: states[:, 0],
    "max": lambda states, mask: states.max(1, where=mask[:, :, None] > 0, initial=-1e9),
    "mean": _mean,
    "mean_sqrt_len_tokens": lambda states, mask: _mean(states, mask) * mask.sum(1)[:, None] ** 0.5,
    "weightedmean": lambda states, mask: _mean(states, mask * mask.cumsum(1)),
    "lasttoken": lambda states, mask: states[np.arange(len(mask)), mask.sum(1) - 1],
}
_FLAGS = {
    "cls": "cls_token",
    "max": "max_tokens",
    "mean": "mean_tokens",
    "weightedmean": "weightedmean_tokens",
}


def declared(config: Mapping[str, Any]) -> str:
    """What a pooling config asks for. Several modes are joined by "+".

    >>> declared({"pooling_mode": "cls"}), declared({"pooling_mode_lasttoken": True}), declared({})
    ('cls', 'lasttoken', 'mean')
    """
    flagged = [mode for mode in MODES if config.get(f"pooling_mode_{_FLAGS.get(mode, mode)}")]
    named = config.get("pooling_mode") or flagged or "mean"
    modes = [str(mode).lower() for mode in (named if isinstance(named, list) else [named])]
    if not set(modes) <= MODES.keys():
        raise InputError(
            f"The model declares the pooling {show(named)}, which cbr does not know. Add "
            'pooling = "mean", or another, to the model\'s settings.'
        )
    return "+".join(modes)


def normalised(vectors: _Array) -> Singles:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.where(lengths, lengths, 1), np.float32)


def pool(
    states: _Array, mask: _Array, pooling: str, layers: Sequence[Callable[[Singles], Singles]] = ()
) -> Singles:
    """Vectors of length 1. The output of a model that pools for itself is only scaled.

    >>> pool(np.array([[[1.0, 0], [0, 1], [9, 9]]]), np.array([[1, 1, 0]]), "mean").round(4)
    array([[0.7071, 0.7071]], dtype=float32)
    """
    if states.ndim == 3:
        states = np.hstack([MODES[mode](states, mask) for mode in pooling.split("+")])
        for layer in layers:
            states = layer(states)
    return normalised(states)
