"""Why a case scored as it did. Nothing here runs until someone reads it."""

from collections.abc import Mapping, Sequence
from typing import Any

from cbr.core.arrays import Floats
from cbr.core.backend import Key
from cbr.retrieval.explain import reasons
from cbr.retrieval.explain.contributions import LazyPairings, Pairing
from cbr.retrieval.explain.rows import Row, coverages, feature_rows, other_row
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.scoring.top_k import TopK
from cbr.retrieval.text.scores import TextScores
from cbr.similarity.aggregation import weighted_means


class Explanation:
    """What was known of some scored cases, copied so that later writes cannot change it.

    The methods take a case by `at`, its position among those cases.
    """

    text: TextScores | None = None
    _feature_rows: list[list[Row]] | None = None
    _coverages: list[float] | None = None
    _cosines: tuple[float, Floats] | None = None
    """The text's share of similarity, and each case's cosine."""
    _signals: Sequence[tuple[str, float, Floats]] = ()
    _pairings: Mapping[str, LazyPairings] = {}

    def __init__(self, scorer: Scorer, top: TopK) -> None:
        self.query = scorer.query
        self._local = scorer.similarities(top.rows) if top.local is None else top.local
        self._relevance = scorer.relevance
        self._feature_weight = scorer.feature_weight
        self._text_weight = scorer.text_weight
        if scorer.text:
            self.text = scorer.text.only(map(scorer.table.key, top.rows.tolist()))
            self._cosines = scorer.blend, scorer.text.absolute.at(scorer.table, top.rows)
        if scorer.signals:
            self._signals = [
                (name, weight, levels[top.rows]) for name, weight, levels in scorer.signals
            ]
        if composite := self.query.feature_set.composite:
            features = self.query.feature_set.features
            self._pairings = {
                features[at].name: LazyPairings(scorer, at, top.rows) for at in composite
            }

    @property
    def is_of_features_alone(self) -> bool:
        """Whether each case's breakdown follows from its `similarities`."""
        return self._feature_weight == 1 and not (self.text or self._signals or self._pairings)

    @property
    def similarities(self) -> Floats:
        """A row for each case, and a column for each feature."""
        return self._local.T

    def pairings(self, at: int) -> dict[str, list[Pairing] | None]:
        """The pairing of each feature that may have one."""
        return {name: pairings.of_case(at) for name, pairings in self._pairings.items()}

    def similarity(self, at: int, score: float) -> float:
        if not (self.text or self._signals):
            return score
        by_features = 1.0 if self.query.empty else 0.0
        if self.query.asked:
            feature_set = self.query.feature_set
            local = self._local[:, at : at + 1].copy()
            by_features = weighted_means(local, feature_set.weights, feature_set.missing).item()
        if self._cosines is None:
            return by_features
        blend, cosines = self._cosines
        return (1 - blend) * by_features + blend * float(cosines[at])

    def coverage(self, at: int) -> float:
        if self._coverages is None:
            self._coverages = coverages(self.query.feature_set, self._local)
        return self._coverages[at]

    def rows(self, at: int, key: Key) -> list[Row]:
        """A row for each feature, leg and signal that took part in the case's score."""
        if self._feature_rows is None:  # One pass serves all the matches of a result.
            feature_set = self.query.feature_set
            self._feature_rows = feature_rows(feature_set, self._local, self._feature_weight)
        rows = self._feature_rows[at].copy() if self._relevance else []
        schema = self.query.schema
        if self.text and self._relevance:
            for leg, similarity, share in self.text.parts(key):
                code, fields = reasons.code_of_leg(leg), schema.search.names
                rows.append(
                    other_row("leg", leg, similarity, share * self._text_weight, code, fields)
                )
        for name, weight, levels in self._signals:
            level = levels.item(at)
            reason, read = reasons.code_of_signal(name, level), reasons.fields_read(schema, name)
            rows.append(other_row("signal", name, level, weight, reason, read))
        return rows

    def __getstate__(self) -> dict[str, Any]:
        """The rows are of a compiled class, which cannot be pickled. They are made again."""
        return self.__dict__ | {"_feature_rows": None}
