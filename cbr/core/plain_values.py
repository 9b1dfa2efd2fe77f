"""A quick look at the commonest values, which need no copying and no checking to be stored."""

from typing import Any

import cython
from cython.cimports.libc.math import isfinite

NUMBER, WORD, LIST = 1, 2, 4
"""Bits, for a finite number; a truth or a short ASCII text; and a short list of those two."""
_NUMBER = cython.declare(cython.int, NUMBER)
_WORD = cython.declare(cython.int, WORD)
_LIST = cython.declare(cython.int, LIST)
_SHORT = cython.declare(cython.Py_ssize_t, 99)
_LARGEST_INTEGER = 2**63


@cython.cfunc
def _scalar_kind(value: Any) -> cython.int:
    if type(value) is float:
        return _NUMBER if isfinite(value) else 0
    if type(value) is str:
        return _WORD if len(value) < _SHORT and value.isascii() else 0
    if type(value) is int:
        return _NUMBER if abs(value) < _LARGEST_INTEGER else 0
    return _WORD if type(value) is bool else 0


@cython.ccall
def kind(value: Any) -> cython.int:
    """Its bit, or 0 if it is none of them."""
    if type(value) is not list:
        return _scalar_kind(value)
    if len(value) >= _SHORT:
        return 0
    for item in value:
        if not _scalar_kind(item):
            return 0
    return _LIST


def is_plain(record: Any, kinds: dict[str, int]) -> bool:
    """Whether it is a dict of None and of the kinds given by field. Other fields take no list."""
    if type(record) is not dict:
        return False
    fields: dict[Any, Any] = record
    for name, value in fields.items():
        if type(name) is not str or not _scalar_kind(name):
            return False
        taken: cython.int = kinds.get(name, _NUMBER | _WORD)
        if not taken or (value is not None and not kind(value) & taken):
            return False
    return True
