"""A handle's encoders: loaded on first use, and checked against those that the base remembers."""

import contextlib
import functools
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cbr.core import limits
from cbr.core.backend import BM25, DENSE, Encoder, Sparse, Vector
from cbr.errors import Error, InputError, Unavailable, printable, show, unknown
from cbr.schema.search import SearchSettings
from cbr.storage.header import Header

if TYPE_CHECKING:
    from cbr_models.bm25 import Bm25Encoder

QUERY_CACHE = 256
_LONGEST_CACHED = 10_000
_RETRY_SECONDS = 30


def keywords_of(settings: SearchSettings) -> "Bm25Encoder":
    """The encoder that reads a text's keywords, whether or not the schema has a BM25 leg."""
    from cbr_models.bm25 import keyword_encoder

    return keyword_encoder(settings.encoders.get(BM25, {}).get("model", "english"))


def _load_model(leg: str, settings: Mapping[str, Any], header: Header) -> Encoder:
    if leg == BM25:
        from cbr_models.bm25 import keyword_encoder

        return keyword_encoder(settings["model"])
    if leg == DENSE:
        from cbr_models.dense import DenseEncoder

        return DenseEncoder.load(**settings, known=header.fingerprints.get(leg))
    from cbr_models.splade import SpladeEncoder

    return SpladeEncoder.load(**settings, known=header.fingerprints.get(leg))


class _UserEncoder:
    """The user's encoder: a function of a list of texts, or an object with methods like one."""

    def __init__(self, name: str, given: Any) -> None:
        self.fingerprint = str(getattr(given, "fingerprint", ""))
        documents = getattr(given, "encode_documents", None) or getattr(given, "encode", given)
        if not callable(documents) or isinstance(given, str):
            raise InputError(
                f"The encoder {show(name)} is {show(given)}. Give a function from a list of texts "
                "to a list of vectors, or an object with such an encode method."
            )
        self._documents = documents
        self._query = getattr(given, "encode_query", lambda text: documents([text])[0])

    def encode_documents(self, texts: Sequence[str]) -> Sequence[Vector]:
        return list(self._documents(list(texts)))

    def encode_query(self, text: str) -> Vector:
        vector: Vector = self._query(text)
        return vector


def _dense(vector: Any) -> Vector | None:
    entries = np.asarray(vector, np.float64)
    if entries.ndim != 1 or not 0 < len(entries) <= limits.VECTOR_DIMENSIONS:
        raise ValueError(f"a vector has the shape {entries.shape}")
    length = np.linalg.norm(entries)
    if not np.isfinite(length):
        raise ValueError("a vector is not finite")
    return (entries / length).astype(np.float32) if length else None


def _sparse(vector: Any) -> Vector | None:
    if isinstance(vector, Mapping):
        vector = list(vector), list(vector.values())
    elif not hasattr(vector, "indices") and (len(vector) != 2 or np.ndim(vector[0]) == 0):
        raise ValueError("it gave a dense vector, and a sparse leg needs weights by index")
    indices, weights = (vector.indices, vector.values) if hasattr(vector, "indices") else vector
    terms, weights = np.asarray(indices, np.uint32), np.asarray(weights, np.float32)
    if not np.isfinite(weights).all() or not len(set(indices)) == len(terms) == len(weights):
        raise ValueError("a sparse vector needs distinct indices, each with a finite value")
    return Sparse(terms.tolist(), weights.tolist()) if len(terms) else None


@contextlib.contextmanager
def _blamed(name: str) -> Iterator[None]:
    """Report any foreign exception as a failure of the named encoder."""
    try:
        yield
    except Error:
        raise
    except Exception as error:  # An encoder is other people's code, and may raise anything.
        cause = printable(f"{type(error).__name__}: {error}"[:300])
        raise Unavailable(f"The encoder {name} failed. {cause}.") from error


class Encoders:
    def __init__(
        self,
        settings: SearchSettings,
        given: Mapping[str, Any],
        header: Callable[[], Header],
    ) -> None:
        self.legs = tuple(settings.encoders)
        self.given = dict(given)
        self._settings = settings.encoders
        self._header = header
        models = {leg: keys["model"] for leg, keys in self._settings.items() if leg != BM25}
        if set(models.values()) - given.keys():
            named = list(models.values())
            if cross_encoder := (settings.cross_encoder or {}).get("model"):
                named.append(cross_encoder)
            if unused := given.keys() - set(named):
                raise unknown("encoder", next(iter(unused)), named, "encoders")
        self._loaded: dict[str, Encoder] = {
            leg: _UserEncoder(name, given[name]) for leg, name in models.items() if name in given
        }
        self._failed: dict[str, tuple[float, Unavailable]] = {}
        self._loaded_cross: tuple[Mapping[str, Any], Any] | None = None
        self._lock = threading.Lock()
        self._cached_query = functools.lru_cache(QUERY_CACHE)(self._query)

    def name(self, leg: str) -> str:
        return show(self._settings[leg]["model"])

    def fingerprints(self) -> dict[str, str]:
        return {
            leg: encoder.fingerprint for leg, encoder in self._loaded.items() if encoder.fingerprint
        }

    @contextlib.contextmanager
    def _trying(self, name: str) -> Iterator[None]:
        """After a failure to load, the next queries must not each wait on another try."""
        when, error = self._failed.get(name, (-np.inf, None))
        if time.monotonic() - when < _RETRY_SECONDS:
            raise Unavailable(str(error))
        try:
            yield
        except Unavailable as error:
            self._failed[name] = time.monotonic(), error
            raise

    def load(self, leg: str) -> Encoder:
        with self._lock:
            if leg not in self._loaded:
                with self._trying(leg):
                    self._loaded[leg] = _load_model(leg, self._settings[leg], self._header())
        encoder = self._loaded[leg]
        known = self._header().fingerprints.get(leg)
        if known and encoder.fingerprint not in ("", known):
            raise InputError(
                f"The model {self.name(leg)} is not the one that this base was encoded with: its "
                f"fingerprint is {show(encoder.fingerprint)}, and was {show(known)}. Use the "
                "original model, or encode the cases anew with `cbr migrate`."
            )
        return encoder

    def _run(self, leg: str, count: int, call: Callable[[Encoder], Any]) -> list[Vector | None]:
        encoder = self.load(leg)
        with _blamed(self.name(leg)):
            vectors = list(map(_dense if leg == DENSE else _sparse, call(encoder)))
            if len(vectors) != count:
                raise ValueError(f"it gave {len(vectors)} vectors for {count} texts")
        return vectors

    def _cross_encoder(self, settings: Mapping[str, Any]) -> Any:
        if (given := self.given.get(settings["model"])) is not None:
            return getattr(given, "predict", given)
        from cbr_models.cross_encoder import CrossEncoder

        with self._lock, self._trying(repr(settings)):
            # A new schema may name another model.
            if self._loaded_cross is None or self._loaded_cross[0] != settings:
                self._loaded_cross = settings, CrossEncoder.load(**settings)
            return self._loaded_cross[1]

    def cross(self, settings: Mapping[str, Any], pairs: Sequence[tuple[str, str]]) -> list[float]:
        """How well the second text of each pair answers the first, from 0 to 1."""
        model = self._cross_encoder(settings)
        with _blamed(show(settings["model"])):
            scores = np.asarray(model(list(pairs)) if pairs else (), np.float64)
            if scores.shape != (len(pairs),) or not ((scores >= 0) & (scores <= 1)).all():
                raise ValueError("it must give one score from 0 to 1 for each pair of texts")
        return list(scores.tolist())

    def documents(self, leg: str, texts: Sequence[str]) -> list[Vector | None]:
        """None for a text that has no direction or no keywords."""
        if not texts:
            return []
        return self._run(leg, len(texts), lambda encoder: encoder.encode_documents(texts))

    def _query(self, leg: str, text: str) -> Vector | None:
        return self._run(leg, 1, lambda encoder: [encoder.encode_query(text)])[0]

    def query(self, leg: str, text: str) -> Vector | None:
        if len(text) > _LONGEST_CACHED:
            return self._query(leg, text)
        return self._cached_query(leg, text)
