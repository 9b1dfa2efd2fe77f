from typing import Any

PyBUF_SIMPLE: int
PyBuffer_Release: Any
PyObject_GetBuffer: Any
