"""Processes to kill. Each is forked from one that has imported the package and opened nothing.

Windows has no fork, so there each starts anew.
"""

import contextlib
import multiprocessing
import sys
import time

_FORKS = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
_FORKS.set_forkserver_preload(
    [
        "cbr.casebase",
        "cbr.reuse.recommend",
        "cbr.retention.episodes",
        "cbr_backends.edge",
        "cbr_models.bm25",
        "qdrant_edge",
        "scipy.sparse",
        "tests.samples",
        "pytest",
    ]
)


def status_of(function, *arguments):
    (process := _FORKS.Process(target=function, args=arguments)).start()
    process.join()
    return process.exitcode


def _tell(pipe, steps, arguments):
    for step in steps(*arguments):
        pipe.send(step)


def killed(steps, *arguments, after, wait):
    """Runs a generator, and kills it a moment after so many steps. Gives all that it yielded."""
    ours, theirs = _FORKS.Pipe(duplex=False)
    (process := _FORKS.Process(target=_tell, args=(theirs, steps, arguments))).start()
    theirs.close()
    told = [ours.recv() for _ in range(after)]
    time.sleep(wait)
    process.kill()
    process.join()
    with ours, contextlib.suppress(EOFError):
        while True:
            told.append(ours.recv())
    return told
