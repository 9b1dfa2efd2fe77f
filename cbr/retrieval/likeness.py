"""How alike stored cases are to each other."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from cbr import records
from cbr.arrays import Floats
from cbr.errors import InputError
from cbr.protocols import DENSE, Sparse, Vector
from cbr.retrieval.query import Parser, Query
from cbr.schema.ranking import Ranking


def as_query(parser: Parser, case: records.Record, ranking: Ranking) -> Query:
    """A stored case's features. Values from before a feature's type was set count as missing."""
    try:
        return parser.features(case, ranking, ())
    except InputError:
        fitting = {}
        for name in parser.schema.features.keys() & case.keys():
            try:
                parser.features({name: case[name]}, ranking, ())
            except InputError:
                continue
            fitting[name] = case[name]
        return parser.features(fitting, ranking, ())


def _unit_terms(vector: Vector | None) -> dict[int, float]:
    if not isinstance(vector, Sparse):
        return {}
    length = float(np.linalg.norm(vector.values)) or 1.0
    return {term: weight / length for term, weight in zip(*vector, strict=True)}


def cosines(vectors: Sequence[Mapping[str, Vector]]) -> Callable[[int], Floats] | None:
    """Compares one case's text with all: by dense vectors if there are any, or else by keywords."""
    legs = sorted({leg for held in vectors for leg in held}, key=lambda leg: (leg != DENSE, leg))
    if not legs:
        return None
    if legs[0] == DENSE:
        blank = np.zeros(max(len(held.get(DENSE, ())) for held in vectors))
        matrix = np.array([held.get(DENSE, blank) for held in vectors], np.float64)
        # Backends agree on a vector to about seven digits, and ties must not hang on the rest.
        return lambda at: np.maximum(matrix @ matrix[at], 0).round(6)
    terms = [_unit_terms(held.get(legs[0])) for held in vectors]
    return lambda at: np.round(
        [sum(terms[at][t] * other[t] for t in terms[at].keys() & other.keys()) for other in terms],
        6,
    ).astype(np.float64)
