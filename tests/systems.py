"""Marks for tests that one system cannot run, and ways to do the same thing on each."""

import ctypes
import signal
import subprocess
import sys

import pytest

from tests.samples import ROOT

IS_WINDOWS = sys.platform == "win32"
STOPPABLE = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP} if IS_WINDOWS else {}
"""Keywords of `Popen` for a process that is to be given to `ask_to_stop`."""


def not_on_windows(reason):
    return pytest.mark.skipif(IS_WINDOWS, reason=reason)


needs_used_bytes = not_on_windows("Windows tells a file's length, not the blocks that it uses")
needs_source = pytest.mark.skipif(
    not (ROOT / "cbr").is_dir(), reason="only the installed package is here, and not its source"
)


def ask_to_stop(process):
    """On Windows, `terminate` would kill it outright."""
    if IS_WINDOWS and not ctypes.windll.kernel32.GetConsoleCP():
        pytest.skip("Ctrl-Break needs a console")
    process.send_signal(signal.CTRL_BREAK_EVENT if IS_WINDOWS else signal.SIGTERM)


class System:
    """`sys` as a module sees it on another system."""

    def __init__(self, platform):
        self.platform = platform

    def __getattr__(self, name):
        return getattr(sys, name)
