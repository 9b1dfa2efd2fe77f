"""How often a handle has been asked the same seeded question, so that each time draws anew."""

import collections
import threading

import xxhash

_MOST = 65_536


class RepeatCounter:
    """Counts the most recently asked questions, by their hashes."""

    def __init__(self) -> None:
        self._counts: collections.OrderedDict[int, int] = collections.OrderedDict()
        self._lock = threading.Lock()

    def count(self, question: str) -> int:
        """Count one more asking, and give how often the question was asked before."""
        key = xxhash.xxh3_64_intdigest(question.encode(errors="surrogatepass"))
        with self._lock:
            before = self._counts.pop(key, 0)
            self._counts[key] = before + 1
            if len(self._counts) > _MOST:
                self._counts.popitem(last=False)
        return before
