"""Why a case scored as it did. Nothing here runs until someone reads it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cbr.core import compiled
from cbr.core.arrays import Floats
from cbr.core.backend import Key
from cbr.retrieval.explain import reasons
from cbr.retrieval.explain.contributions import LazyPairings, Pairing
from cbr.retrieval.explain.reasons import Code, Reason, TaggedRow
from cbr.retrieval.scoring.scorer import Scorer, TopK
from cbr.retrieval.text.scores import TextScores
from cbr.similarity.aggregation import contributions

# Looking up an enum's member is slow.
_EXACT, _CLOSE, _RELATED = Code.EXACT_MATCH, Code.CLOSE_VALUE, Code.RELATED_CATEGORY


class Explanation:
    """What was known of some scored cases, copied so that later writes cannot change it.

    The methods take a case by `at`, its position among those cases.
    """

    text: TextScores | None = None
    _by_case: Floats | None = None
    _cosines: tuple[float, Floats] | None = None
    """The text's share of similarity, and each case's cosine."""
    _has_missing = False
    _signals: Sequence[tuple[str, float, Floats]] = ()
    _pairings: Mapping[str, LazyPairings] = {}

    def __init__(self, scorer: Scorer, top: TopK) -> None:
        self.query = scorer.query
        if (local := top.local) is None:
            with np.errstate(all="ignore"):
                local = scorer.local.similarities(top.rows)
        self._local = local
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
        if costly := self.query.feature_set.costly:
            features = self.query.feature_set.features
            self._pairings = {
                features[at].name: LazyPairings(scorer, at, top.rows) for at in costly
            }

    def pairings(self, at: int) -> dict[str, list[Pairing] | None]:
        """The pairing of each feature that may have one."""
        return {name: pairings.of_case(at) for name, pairings in self._pairings.items()}

    def _figures(self) -> Floats:
        """By feature and case: the local similarity, what it counts as, and its weight."""
        if self._by_case is None:  # One pass serves all the matches of a result.
            feature_set = self.query.feature_set
            local = self._local
            figures = np.empty((3, *local.shape))
            figures[:2] = local
            figures[2] = self._feature_weight * feature_set.shares[:, None]
            self._has_missing = bool(np.count_nonzero(np.isnan(local)))
            if self._has_missing:
                parts = contributions(local, feature_set.weights, feature_set.missing)
                figures[1] = parts.similarities
                figures[2] = self._feature_weight * parts.shares
            self._by_case = figures
        return self._by_case

    def similarity(self, at: int, score: float) -> float:
        if not (self.text or self._signals):
            return score
        by_features = 1.0 if self.query.empty else 0.0
        if self.query.asked:
            feature_set = self.query.feature_set
            local = self._local[:, at : at + 1].copy()
            by_features = contributions(local, feature_set.weights, feature_set.missing).mean.item()
        if self._cosines is None:
            return by_features
        blend, cosines = self._cosines
        return (1 - blend) * by_features + blend * float(cosines[at])

    def coverage(self, at: int) -> float:
        figures = self._figures()
        if not self._has_missing:
            return 1.0
        present = ~np.isnan(figures[0, :, at])
        return 1.0 if present.all() else float(self.query.feature_set.shares[present].sum())

    def _feature_rows(self, at: int) -> list[TaggedRow]:
        rows = []
        listed = zip(self.query.feature_set.rows, *self._figures()[:, :, at].tolist(), strict=True)
        for template, local, counted, weight in listed:
            code = None
            if local >= 1:
                code = _EXACT
            elif local >= 0.5 - 1e-12:
                code = _RELATED if template.related else _CLOSE
            elif template.ignores_missing and math.isnan(local):
                continue
            rows.append(
                TaggedRow("feature", template.name, counted, weight, counted * weight, code)
            )
        return rows

    def described(self, at: int) -> tuple[list[dict[str, Any]], list[dict[str, Any]]] | None:
        """The breakdown and the reasons as plain values, if the compiled module can give them."""
        plain = self.query.asked and self._relevance and not (self.text or self._signals)
        if not compiled.in_use or not plain or self._pairings:
            return None
        return compiled.native.describe(
            self.query.feature_set.rows, self._figures(), at, reasons.LEAST_SHARE
        )

    def tagged(self, at: int, key: Key) -> list[TaggedRow]:
        """A row for each feature, leg and signal that took part in the case's score."""
        rows = self._feature_rows(at) if self._relevance else []
        if self.text and self._relevance:
            for leg, similarity, share in self.text.parts(key):
                weight = share * self._text_weight
                leg_code = reasons.code_of_leg(leg)
                rows.append(
                    TaggedRow("leg", leg, similarity, weight, similarity * weight, leg_code)
                )
        for name, weight, levels in self._signals:
            level = float(levels[at])
            code = reasons.code_of_signal(name, level)
            rows.append(TaggedRow("signal", name, level, weight, level * weight, code))
        return rows

    def reasons(self, rows: list[TaggedRow]) -> list[Reason]:
        return reasons.main_reasons(self.query.schema, rows)
