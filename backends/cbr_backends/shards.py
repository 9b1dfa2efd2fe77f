"""A shard of Qdrant Edge, as a base needs it."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import qdrant_edge as edge

from cbr.core import disk
from cbr.core.backend import BM25, DENSE, SPLADE
from cbr_backends import layout

Operation = edge.UpdateOperation
_INDEXES: dict[layout.Index, Any] = {
    "keyword": edge.KeywordIndexParams(),
    "tenant": edge.KeywordIndexParams(is_tenant=True),
    "integer": edge.IntegerIndexParams(lookup=False, range=True),
}


def create(path: Path, indexes: Mapping[str, layout.Index]) -> edge.EdgeShard:
    sparse = {
        BM25: edge.EdgeSparseVectorParams(modifier=edge.Modifier.Idf),
        SPLADE: edge.EdgeSparseVectorParams(),
    }
    shard = edge.EdgeShard.create(
        str(path), edge.EdgeConfig(sparse_vectors=sparse, wal_enabled=True)
    )
    for key, index in indexes.items():
        shard.update(Operation.create_field_index(key, _INDEXES[index]))
    return shard


def flush(shard: edge.EdgeShard, path: Path) -> None:
    shard.flush()
    if sys.platform == "darwin":  # Edge's `msync` leaves mapped pages in the drive's cache.
        disk.sync_folder(path)


def dense_vector(dimension: int) -> Operation:
    return Operation.create_dense_vector(DENSE, dimension, edge.Distance.Cosine)


def dimension(path: Path) -> int | None:
    """The dimension of the shard's dense vectors. Edge has no call that tells it."""
    dense = json.loads((path / "edge_config.json").read_bytes())["vectors"].get(DENSE)
    return dense and int(dense["size"])
