"""NumPy's arrays, as compiled code reads them: through pointers, with no check of an index.

Uncompiled, a pointer is a `memoryview`, which does check. So the tests run that way too.
"""

from typing import Any

import cython
import numpy as np
from numpy.typing import NDArray

if cython.compiled:
    from cython.cimports.cpython.buffer import PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer

_contiguous, _zeros = np.ascontiguousarray, np.zeros
FLOAT = np.dtype(np.float64)
INT = np.dtype(np.intp)
INT32 = np.dtype(np.intc)
SHORT = np.dtype(np.ushort)
BYTE = np.dtype(np.uint8)
BOOL = np.dtype(np.bool_)


@cython.final
@cython.no_gc  # It holds only an array, and planning has several for each stored state.
@cython.cclass
class Buffer:
    """An array of any shape, row after row. Use the one pointer that fits its type."""

    array: NDArray[Any]
    size: cython.Py_ssize_t
    floats: cython.p_double
    ints: cython.p_Py_ssize_t
    int32s: cython.p_int
    shorts: cython.p_ushort
    bytes: cython.p_uchar
    _view: Any

    def __init__(self, array: Any, dtype: Any) -> None:
        """It is the same array if that has the type and lies in one piece, or else a copy.

        A number in place of the array gives so many zeros.
        """
        self._hold(_zeros(array, dtype) if type(array) is int else _contiguous(array, dtype))

    @cython.cfunc
    def _hold(self, array: Any) -> None:
        self.array = array
        if cython.compiled:
            held = cython.declare(Py_buffer)  # type: ignore[name-defined]  # noqa: F821
            PyObject_GetBuffer(array, cython.address(held), PyBUF_SIMPLE)
            self.size = held.len // held.itemsize
            self.floats = cython.cast(cython.p_double, held.buf)
            self.ints = cython.cast(cython.p_Py_ssize_t, held.buf)
            self.int32s = cython.cast(cython.p_int, held.buf)
            self.shorts = cython.cast(cython.p_ushort, held.buf)
            self.bytes = cython.cast(cython.p_uchar, held.buf)
            PyBuffer_Release(cython.address(held))  # NumPy never moves an array's entries.
        else:
            self._view = memoryview(array.reshape(-1))
            self.size = array.size
            self.floats = self.ints = self.int32s = self.shorts = self.bytes = self._view

    @cython.cfunc
    def floats_from(self, start: cython.Py_ssize_t) -> cython.p_double:
        if cython.compiled:
            return cython.address(self.floats[start])  # type: ignore[no-any-return]
        else:  # noqa: RET505 (Cython must see that this is not compiled.)
            return self._view[start:]  # type: ignore[no-any-return]

    @cython.cfunc
    def reserve(self, size: cython.Py_ssize_t) -> None:
        """Make room, with zeros after the entries so far. Pointers taken before are void."""
        if size > self.size:
            wider = np.zeros(max(size, self.size + self.size // 2), self.array.dtype)
            wider[: self.size] = self.array
            self._hold(wider)
