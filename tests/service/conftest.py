import contextlib
import subprocess
import sys

import pytest


@pytest.fixture(scope="module")
def serve():
    """Starts `cbr serve` on a free port, and gives the process with its `url`."""
    with contextlib.ExitStack() as stack:

        def serve(*words):
            command = [sys.executable, "-m", "cbr", "serve", *map(str, words), "--port", "0"]
            process = stack.enter_context(
                subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
            )
            stack.callback(process.terminate)
            process.url = next(line for line in process.stderr if "Serving at" in line).split()[-1]
            return process

        yield serve
