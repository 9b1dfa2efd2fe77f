"""The estimators that `cbr.sklearn` exports."""

import io
import unicodedata
import warnings
from collections.abc import Iterable
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_is_fitted

import cbr
from cbr import Advice, CaseBase, InputError, RankingKeywords, Result, Schema
from cbr.frontend import check, listing
from cbr.integrations.tabular import Table, Training
from cbr.types import SchemaSource

_BATCH = 1000  # Advice holds its evidence, so only so much of it is kept at once.


class _Estimator(BaseEstimator):  # type: ignore[misc]
    _type: str
    base_: CaseBase
    schema_: Schema

    def __init__(
        self, schema: SchemaSource | None = None, tune: bool = True, *, k: int | None = None
    ) -> None:
        self.schema = schema
        self.tune = tune
        self.k = k

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "base_")

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "base_" in state:
            file = io.BytesIO()
            self.base_.save(file)
            state["base_"] = file.getvalue()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        loaded = {"base_": cbr.load(io.BytesIO(state["base_"]))} if "base_" in state else {}
        super().__setstate__(state | loaded)

    def _training(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Training:
        self.__dict__.pop("base_", None)  # A fit that fails must not leave half of the last one.
        table = Table(self, X, fitting=True)
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        return Training.of(table, y, sample_weight, groups)

    def _cases(self, training: Training, targets: list[Any]) -> tuple[Any, Schema]:
        """The cases and their schema. y is the solution, whatever the given schema names."""
        table = training.table
        given = None if self.schema is None else Schema.load(self.schema)
        solution = table.unused(given.solution_fields[0] if given and given.solution else "target")
        id = given.id if given else table.unused("row")
        rows = {} if id in table.names else {id: list(range(len(table)))}
        cases = training.records(rows | {solution: targets})
        schema = given or Schema.infer(
            cases, solution, id=id, ignore=filter(None, [training.group])
        )
        available = {*table.names, *(x for x in schema.paths if x.partition(".")[0] in table.names)}
        if absent := [x for x in (*schema.identity, *schema.scored) if x not in available]:
            raise InputError(
                f"X lacks the schema's {listing(absent)}. It has {listing(table.names)}."
            )
        reuse = {**schema.reuse, "type": self._type, "case_sensitive": True}
        ignore = tuple(dict.fromkeys([*schema.ignore, *filter(None, [schema.outcome])]))
        return cases, attrs.evolve(
            schema, solution=solution, outcome=None, ignore=ignore, reuse=reuse
        )

    def _fit(self, training: Training, targets: list[Any]) -> Self:
        cases, schema = self._cases(training, targets)
        base = cbr.open(":memory:", schema, memory_budget=1 << 60)
        base.add(cases)
        if check(self.tune, bool, "tune"):
            try:
                schema = cbr.tune(cases, schema, group=training.group, as_given=True)
            except InputError as error:  # The cases have been checked: they are too few or alike.
                warnings.warn(f"The schema was not tuned. {error}", stacklevel=3)
        if self.k is not None:
            ranking = {**schema.ranking, "k": self.k}
            reuse = {**schema.reuse, "method": "vote"}
            schema = attrs.evolve(schema, ranking=ranking, reuse=reuse)
        base.set_schema(schema)
        self.base_ = base
        self.schema_ = schema
        return self

    def _queries(self, X: Any) -> Any:
        check_is_fitted(self)
        table = Table(self, X, fitting=False)
        schema = self.schema_
        asked = {*schema.identity, *schema.scored, *schema.holders, *schema.rule_fields}
        return table.records([name for name in table.names if name in asked], {})

    def _advice(self, X: Any) -> Iterable[Advice]:
        queries = self._queries(X)
        for start in range(0, len(queries), _BATCH):
            yield from self.base_.recommend_many(queries[start : start + _BATCH])

    def advise(self, X: Any) -> list[Advice]:
        """Give the advice behind each prediction.

        Args:
            X: Rows like those of `fit`.

        Returns:
            For each row its confidence, novelty, warnings and evidence.

        Raises:
            InputError: A value does not fit its feature.
        """
        return list(self._advice(X))

    def precedents(self, X: Any, k: int | None = None) -> list[Result]:
        """Find the training rows that are most like each row.

        Args:
            X: Rows like those of `fit`.
            k: How many for each; by default the schema's `k`. Kriging weighs more than that, and
                `advise` has them all.

        Returns:
            For each row its matches, with their breakdowns. Unless X has the schema's id, a
            match's id is its row's position in `fit`.

        Raises:
            InputError: A value does not fit its feature, or a row has no values.
        """
        queries = self._queries(X)
        ranking: RankingKeywords = {} if k is None else {"k": k}
        return self.base_.retrieve_many(queries, **ranking)


def _warn_of_guesses(count: int, guess: str) -> None:
    if count:
        message = f"There is no precedent for {count:,} of the rows. They get {guess}."
        warnings.warn(message, stacklevel=3)


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Predicts a class from the most similar training rows. X may have text and missing values.

    Args:
        schema: A `Schema`, a path or a mapping; by default one is inferred from X.
        tune: Whether `fit` learns the weights, measures and method, as `cbr.tune` does.
        k: Have so many rows vote, in place of the method and number that `tune` would choose.

    Attributes:
        base_: After `fit`, the training rows as a case base.
        schema_: The schema that it scores with.
        classes_: The classes, sorted.

    Examples:
        >>> model = Classifier(tune=False, k=1).fit([[1, "fog"], [9, "sun"]], ["flee", "fight"])
        >>> model.predict([[2, None]]).tolist(), model.precedents([[2, None]])[0][0]
        (['flee'], Match(id='0', score=0.8750))
    """

    base_: CaseBase
    schema_: Schema
    classes_: NDArray[Any]
    _type = "categorical"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Store the rows as cases.

        Args:
            X: An array, a list of rows, or a pandas or Polars frame.
            y: Each row's class.
            sample_weight: How many experiences each row counts for. One of weight 0 is left out.
                Weights that are large or not whole are scaled and rounded.
            groups: Rows with the same label do not count as each other's neighbours in tuning.

        Returns:
            The estimator.

        Raises:
            InputError: The schema is wrong, or a value does not fit its feature.
        """
        training = self._training(X, y, sample_weight, groups)
        check_classification_targets(training.targets)
        self.classes_, indices = np.unique(training.targets, return_inverse=True)
        self._prior = np.bincount(indices, training.counts) / training.counts.sum()
        labels = _distinct_labels(self.classes_.tolist())
        self._places = {label: at for at, label in enumerate(labels)}
        return self._fit(training, [labels[at] for at in indices.tolist()])

    def _classify(self, X: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        """For each row, every class's probability, and the index of the class to predict."""
        rows, picks = [], []
        guesses = 0
        for advice in self._advice(X):
            reuse = self.schema_.reuse_settings
            chances = np.zeros(len(self.classes_))
            if advice.solution is not None:
                if advice.solution not in self._places:
                    raise InputError(f"{advice.reason} That is none of the classes in y.")
                for option in advice.options:
                    chances[self._places[option.solution]] = option.probability
            if chances.any():
                chances = chances / chances.sum()
            else:
                chances = self._prior
                guesses += 1
            rows.append(chances)
            is_weighed = advice.solution is not None and (reuse.costs or reuse.balance)
            picks.append(self._places[advice.solution] if is_weighed else chances.argmax())
        _warn_of_guesses(guesses, "the classes' frequencies")
        return np.array(rows), np.array(picks)

    def predict_proba(self, X: Any) -> NDArray[Any]:
        """Give each class's calibrated chance.

        Args:
            X: Rows like those of `fit`.

        Returns:
            A row for each, in the order of `classes_`.

        Raises:
            InputError: A value does not fit its feature.
        """
        probabilities, _ = self._classify(X)
        return probabilities

    def predict(self, X: Any) -> NDArray[Any]:
        """Give the likeliest class, or under the schema's `costs` or `balance`, the advised one.

        Args:
            X: Rows like those of `fit`.

        Returns:
            A class for each.

        Raises:
            InputError: A value does not fit its feature.
        """
        _, picks = self._classify(X)
        return np.asarray(self.classes_[picks])


def _distinct_labels(classes: list[Any]) -> list[Any]:
    """A label for each class that the engine tells from the others, and gives back unchanged."""
    labels = [x if isinstance(x, str | int | float) else str(x) for x in classes]
    words = [unicodedata.normalize("NFC", x).strip() for x in labels if isinstance(x, str)]
    return labels if len(set(words)) == len(words) and all(words) else list(map(ascii, labels))


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Estimates a number from the most similar training rows. X may have text and missing values.

    Args:
        schema: A `Schema`, a path or a mapping; by default one is inferred from X.
        tune: Whether `fit` learns the weights, measures and method, as `cbr.tune` does.
        k: Have so many rows vote, in place of the method and number that `tune` would choose.

    Attributes:
        base_: After `fit`, the training rows as a case base.
        schema_: The schema that it scores with.
    """

    base_: CaseBase
    schema_: Schema
    _type = "numeric"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Store the rows as cases.

        Args:
            X: An array, a list of rows, or a pandas or Polars frame.
            y: Each row's number.
            sample_weight: How many experiences each row counts for. One of weight 0 is left out.
                Weights that are large or not whole are scaled and rounded.
            groups: Rows with the same label do not count as each other's neighbours in tuning.

        Returns:
            The estimator.

        Raises:
            InputError: The schema is wrong, or a value does not fit its feature.
        """
        training = self._training(X, y, sample_weight, groups)
        numbers = training.targets.astype(np.float64)
        assert_all_finite(numbers, input_name="y")
        self._mean = float(np.average(numbers, weights=training.counts))
        return self._fit(training, numbers.tolist())

    def predict(self, X: Any) -> NDArray[Any]:
        """Give the estimates. `advise` has each one's interval.

        Args:
            X: Rows like those of `fit`.

        Returns:
            An estimate for each.

        Raises:
            InputError: A value does not fit its feature.
        """
        estimates = np.array([advice.solution for advice in self._advice(X)], np.float64)
        _warn_of_guesses(int(np.isnan(estimates).sum()), "the mean")
        return np.where(np.isnan(estimates), self._mean, estimates)
