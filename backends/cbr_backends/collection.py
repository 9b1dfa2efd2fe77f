"""A collection's own settings: its header, its indexes, its vectors and its limits."""

import contextlib
import hashlib
import math
import re
from typing import Any

import attrs
from qdrant_client import models

from cbr.core.backend import BM25, DENSE, SPLADE
from cbr.core.warnings import warn
from cbr.errors import InputError, Unavailable, printable
from cbr_backends import layout
from cbr_backends.calls import Caller
from cbr_backends.failures import Denied

_HEADER, _PENDING = "cbr", "cbr_pending"
_KEYWORD, _INTEGER = models.KeywordIndexType.KEYWORD, models.IntegerIndexType.INTEGER
_INDEXES: dict[layout.Index, Any] = {
    "keyword": models.KeywordIndexParams(type=_KEYWORD),
    "tenant": models.KeywordIndexParams(type=_KEYWORD, is_tenant=True),
    "integer": models.IntegerIndexParams(type=_INTEGER, lookup=False, range=True),
}
_UNLIMITED = 1 << 62
_OLDEST = [1, 19]


@attrs.frozen
class Terms:
    """The limits that requests must keep to. Most come from Qdrant's strict mode."""

    timeout: int
    replicated: bool = False
    sharded: bool = False
    hits: int = _UNLIMITED
    upserts: int = _UNLIMITED
    searches: int = _UNLIMITED
    listed: int = _UNLIMITED
    """The most values in one condition."""
    exact: bool = True
    """Whether searches and counts may ask to be exact."""

    @property
    def page(self) -> int:
        return min(self.hits, 1000)

    @classmethod
    def of(cls, config: models.CollectionConfig, timeout: int) -> "Terms":
        replicated = (config.params.replication_factor or 1) > 1
        sharded = (config.params.shard_number or 1) > 1
        strict = config.strict_mode_config
        if not strict or not strict.enabled:
            return cls(timeout, replicated, sharded)
        return cls(
            timeout=min(timeout, strict.max_timeout or _UNLIMITED),
            replicated=replicated,
            sharded=sharded,
            hits=strict.max_query_limit or _UNLIMITED,
            upserts=strict.upsert_max_batchsize or _UNLIMITED,
            searches=strict.search_max_batchsize or _UNLIMITED,
            listed=strict.condition_max_size or _UNLIMITED,
            exact=strict.search_allow_exact is not False,
        )


def digest(header: str) -> str:
    return hashlib.blake2b(header.encode(), digest_size=12).hexdigest()


class Collection:
    def __init__(self, call: Caller, name: str, label: str, timeout: float) -> None:
        self.call = call
        self.name = name
        self._label = label
        self._timeout = max(1, math.ceil(timeout))
        self.terms = Terms(self._timeout)

    def need_version(self) -> None:
        """Refuse an older server, which would ignore such settings as the corpus for IDF."""
        if all(node.local for node in self.call.nodes):
            return
        try:
            info, node = attrs.evolve(self.call, retries=0).ask(lambda client: client.info(), ())
        except Unavailable as error:
            warn(f"Qdrant's version is unknown, and it must be 1.19 or later. {error}")
            return
        if [int(part) for part in re.findall(r"\d+", info.version)[:2]] < _OLDEST:
            raise Unavailable(
                f"The Qdrant server at {node.name} has version {printable(info.version)}. Upgrade "
                "it to 1.19 or later: an older one would mix all tenants' keyword statistics."
            )

    def exists(self) -> bool:
        return self.call(lambda client: client.collection_exists(self.name))

    def _info(self) -> models.CollectionInfo:
        info = self.call(lambda client: client.get_collection(self.name))
        self.terms = Terms.of(info.config, self._timeout)
        return info

    def current_terms(self) -> Terms:
        self._info()
        return self.terms

    def header(self) -> str:
        """The header in the collection's metadata."""
        info = self._info()
        metadata = info.config.metadata or {}
        if _HEADER not in metadata:
            raise InputError(f"The {self._label} is not a case base. Choose another collection.")
        # A creation that was cut short leaves the header and not all the indexes.
        if pending := metadata.get(_PENDING):
            with contextlib.suppress(Denied):
                for key, index in layout.indexes(int(pending) - 1).items():
                    if key not in info.payload_schema:
                        self._index(key, index)
                self._note({_PENDING: 0})
        return str(metadata[_HEADER])

    def _index(self, key: str, index: layout.Index) -> None:
        self.call(lambda client: client.create_payload_index(self.name, key, _INDEXES[index]))

    def _note(self, metadata: dict[str, Any]) -> None:
        self.call(lambda client: client.update_collection(self.name, metadata=metadata))

    def set_header(self, header: str) -> None:
        """Raises `Denied` without the right to manage the whole server."""
        self._note({_HEADER: header})

    def create(self, header: str, identity_fields: int, settings: dict[str, Any]) -> None:
        sparse = {
            BM25: models.SparseVectorParams(modifier=models.Modifier.IDF),
            SPLADE: models.SparseVectorParams(),
        }
        try:
            self.call(
                lambda client: client.create_collection(
                    self.name,
                    vectors_config={},
                    sparse_vectors_config=sparse,
                    hnsw_config=models.HnswConfigDiff(m=0),  # Searches are exact, so it would idle.
                    metadata={_HEADER: header, _PENDING: identity_fields + 1},
                    **settings,
                )
            )
        except Denied as error:
            raise Denied(
                f"{error} Only a key that manages the server can create the {self._label}: open "
                "it once with such a key."
            ) from None
        except (Unavailable, ValueError):
            if not self.exists():  # Otherwise another handle, or an earlier try, made it.
                raise

    def _dimension(self) -> int | None:
        dense = dict(self._info().config.params.vectors or {}).get(DENSE)
        return dense.size if dense else None

    def add_dense(self, dimension: int) -> None:
        dense = models.DenseVectorConfig(size=dimension, distance=models.Distance.COSINE)
        config = models.DenseVectorNameConfig(dense=dense)
        if (size := self._dimension()) is None:
            try:
                self.call(lambda client: client.create_vector_name(self.name, DENSE, config))
                return
            except Unavailable:
                if (size := self._dimension()) is None:  # Otherwise another handle made it.
                    raise
        if size != dimension:
            raise InputError(
                f"These vectors have dimension {dimension}, and those of the {self._label} have "
                f"dimension {size}. Use the base's model, or see `cbr migrate`."
            )
