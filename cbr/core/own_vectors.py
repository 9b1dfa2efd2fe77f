"""A record's own vector, kept once and in binary.

In a *packed* body the vector's field is null, and the body starts with the reserved field, which
holds the numbers in single precision. Qdrant has the vector too, at length 1 and a few roundings
away. So what goes there is a *thin* body, with the length and the last four bits of each number:
enough to get every bit back.
"""

import binascii
import math
from typing import Any

import msgspec
import numpy as np

from cbr.core.arrays import Singles

PACKED, THIN = '{"_cbr":["', '{"_cbr":[{"length":'
_SHORTEST = 32  # A shorter vector stays as it was written.
_MOST_DECIMALS = 7
_DRIFT = 3  # Units in the last place. Four bits can correct seven, but Qdrant may round once more.


def _text(data: bytes) -> str:
    return binascii.b2a_base64(data, newline=False).decode()


def _singles(text: str) -> Singles:
    return np.frombuffer(binascii.a2b_base64(text), "<f4")


def _with_value(record: dict[str, Any], path: list[str], value: Any) -> dict[str, Any]:
    name, *rest = path
    return record | {name: _with_value(record[name], rest, value) if rest else value}


def pack(record: dict[str, Any], field: str) -> dict[str, Any]:
    """The record as it is to be encoded, with its vector in binary.

    The record stays as it is if the field holds no long list of numbers, or if the numbers have few
    decimals but more digits than a float32. Only numbers with many decimals are rounded.

    >>> packed = pack({"v": [0.1] * 32}, "v")
    >>> packed["v"], unpack(packed) == {"v": [0.1] * 32}
    (None, True)
    """
    path = [field] if field in record else field.split(".")
    numbers: Any = record
    for name in path:
        numbers = numbers.get(name) if type(numbers) is dict else None
    if type(numbers) is not list or len(numbers) < _SHORTEST:
        return record
    kinds = set(map(type, numbers))
    if not kinds <= {float, int}:
        return record
    with np.errstate(all="ignore"):
        given = np.array(numbers, np.float64)
        singles = given.astype("<f4")
        kept = singles.astype(np.float64)
    if not (np.abs(kept - given) <= np.abs(given) * 2**-23).all():  # Too large, or too small.
        return record
    if (kept == given).all():
        decimals = 0 if kinds == {int} else None
    else:
        fitting = (x for x in range(1, _MOST_DECIMALS + 1) if (kept.round(x) == given).all())
        decimals = next(fitting, None)
        rounded = given.round(_MOST_DECIMALS)
        if decimals is None and np.allclose(rounded, given, rtol=2**-51, atol=0):
            return record
    reserved = [_text(singles.tobytes()), decimals, path]
    return {"_cbr": reserved} | _with_value(record, path, None)


def unpack(record: dict[str, Any]) -> dict[str, Any]:
    text, decimals, path = record.pop("_cbr")
    numbers = _singles(text).astype(np.float64)
    listed = (numbers if decimals is None else numbers.round(decimals)).tolist()
    return _with_value(record, path, list(map(int, listed)) if decimals == 0 else listed)


def _length(vector: Singles) -> float:
    return math.sqrt(np.square(vector, dtype=np.float64).sum())


def _estimated_bits(unit: Singles, length: float) -> Any:
    """The bits of each number's magnitude, estimated from the vector's direction and length."""
    with np.errstate(all="ignore"):
        sizes = np.abs(unit, dtype=np.float64) * np.divide(length, _length(unit))
        return sizes.astype(np.float32).view(np.int32)


def thin(body: str, unit: Singles) -> str:
    """A packed body without what `unit` holds. If that is some other vector, the body as it is."""
    end = body.index('"', len(PACKED))
    numbers = _singles(body[len(PACKED) : end])
    bits = np.abs(numbers).view(np.int32)
    length = _length(numbers)
    if len(unit) != len(bits) or (np.signbit(unit) != np.signbit(numbers)).any():
        return body
    tiny = (np.abs(unit) < 1e-30) & (numbers != 0)
    if tiny.any() or np.abs(_estimated_bits(unit, length) - bits).max() > _DRIFT:
        return body
    last = np.append(bits & 15, 0).astype(np.uint8)
    pairs = last[:-1:2] | last[1::2] << 4
    return f'{THIN}{length!r},"bits":"{_text(pairs.tobytes())}"}}{body[end + 1 :]}'


def filled(body: str, unit: Singles) -> str:
    """Restore the packed body from a thin one and its unit vector."""
    end = body.index("}") + 1
    stored = msgspec.json.decode(body[len(PACKED) - 1 : end])
    pairs = np.frombuffer(binascii.a2b_base64(stored["bits"]), np.uint8)
    last = np.stack([pairs & 15, pairs >> 4], 1).ravel()[: len(unit)]
    estimate = _estimated_bits(unit, stored["length"])
    sizes = (estimate + (last - estimate + 8) % 16 - 8).astype(np.int32).view(np.float32)
    return f'{PACKED}{_text(np.copysign(sizes, unit).astype("<f4").tobytes())}"{body[end:]}'
