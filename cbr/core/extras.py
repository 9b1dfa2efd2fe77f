"""Libraries that only some calls need."""

import importlib
from types import ModuleType

from cbr.errors import Unavailable


class MissingExtra(Unavailable, ImportError):
    """An `ImportError` too, for `try: import cbr.sklearn` and the tools that look for one."""


def need_extra(extra: str, module: str) -> ModuleType:
    """Import a module that an extra of the package brings.

    Args:
        extra: The extra's name, such as "onnx".
        module: The module's.

    Returns:
        The module.

    Raises:
        Unavailable: It is not installed. The message is one line, on how to install it.
    """
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f'{error}. Install cbr with its extra "{extra}": in its folder, '
            f'pip install ".[{extra}]"'
        ) from None
