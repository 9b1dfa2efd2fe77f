"""What a base holds, in figures."""

import collections
from typing import Any

import attrs

from cbr.core import display
from cbr.core.backend import Scope, Selection
from cbr.core.compiled import IS_COMPILED
from cbr.schema.schema import Schema
from cbr.storage import events, history_fields
from cbr.storage.store import Store


@attrs.frozen
class PartitionSize:
    """One partition of an `Info`.

    Attributes:
        identity: Its identity values, by field.
        cases: How many cases it holds.
    """

    identity: dict[str, str]
    cases: int


@attrs.frozen
class Info:
    """What `info` gives back.

    Attributes:
        cases: How many cases are in use.
        outcomes: How many outcomes were recorded after their case was stored.
        format: The version of the storage format.
        partitions: The partitions that have cases, the largest first.
        schema: The handle's schema.
        superseded: How many more cases are superseded.
        decisions: How many decisions are logged.
        compiled: Whether cbr was compiled as it was installed. If not, it is far slower.
    """

    cases: int
    outcomes: int
    format: int
    partitions: list[PartitionSize]
    schema: Schema = attrs.field(repr=False)
    superseded: int = 0
    decisions: int = 0
    compiled: bool = IS_COMPILED

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values.

        Returns:
            The JSON of `cbr info --json` and of the service.
        """
        figures = attrs.asdict(self, filter=lambda field, _: field.name != "schema")
        return figures | {"schema": self.schema.to_dict()}

    def _rows(self) -> list[dict[str, Any]]:
        return [display.beside({"cases": x.cases}, x.identity, "identity") for x in self.partitions]

    def to_frame(self) -> Any:
        """Give the same as a pandas frame.

        Returns:
            A row for each partition: how many `cases` it has, and its identity values.
        """
        return display.frame(self._rows(), ["cases"])

    def _repr_html_(self) -> str:
        return display.page(f"Cases: {self.cases:,}. Outcomes: {self.outcomes:,}.", self._rows())


def describe(store: Store, scope: Scope) -> Info:
    pages = store.pages(scope, bodies=False)
    sizes = collections.Counter(point.partition for page in pages for point in page)
    partitions = [
        PartitionSize(dict(zip(store.schema.identity, partition, strict=True)), size)
        for partition, size in sorted(sizes.items(), key=lambda entry: (-entry[1], entry[0]))
    ]
    attached = () if () in scope else store.backend.scroll(Selection(("outcome",), scope))
    outcomes = events.count_outcomes(
        x for page in attached for point in page for x in history_fields.stored([point])
    )
    superseded = store.count(scope, "superseded")
    return Info(
        cases=sizes.total(),
        outcomes=outcomes,
        format=store.header.format,
        partitions=partitions,
        schema=store.schema,
        superseded=superseded,
        decisions=store.count(scope, "decision"),
    )
