"""A grid as typed records. One pass surveys the columns, and each later pass converts them."""

import collections
import functools
import hashlib
import itertools
from collections.abc import Callable, Iterator

from cbr.core import records
from cbr.core.records import TYPES, respelled
from cbr.errors import InputError, ValidationError, printable
from cbr.io.cells import POINT
from cbr.io.column_types import SEMICOLONS, Convert, Typing, Want, as_text
from cbr.io.expectations import Expectation
from cbr.io.grids import Row
from cbr.io.options import Options
from cbr.io.record_formats import Placed
from cbr.io.survey import WORD, Survey
from cbr.io.table_bounds import Frame

_BATCH_CELLS = 100_000


class TableFile:
    exact = False

    def __init__(
        self,
        grid: Callable[[], Iterator[Row]],
        name: str,
        options: Options,
        delimiter: str | None,
        warn: Callable[[str], None],
        *,
        exported: bool = False,
        pointed: bool = False,
    ) -> None:
        """A spreadsheet has no `delimiter`. An `exported` file has its keys as a base did.

        One that is `pointed` is known to have a point for its decimal mark.
        """
        self._frame: Callable[[], Frame] = lambda: Frame(grid(), name, options.header, warn)
        self._name, self._warn, self._exported = name, warn, exported
        rows = self._frame()
        given, taken = rows.names, set(rows.names)
        surveys = []
        for at, header in enumerate(given, 1):
            spare = (f"column_{at}" + "_" * count for count in itertools.count())
            called = header or next(x for x in spare if x not in taken)
            surveys.append(Survey(called, options, spreadsheet=delimiter is None))
        self.count, digest = 0, hashlib.blake2b(records.encode(given).encode(), digest_size=6)
        remaining = iter(rows)
        while batch := list(itertools.islice(remaining, _BATCH_CELLS // len(given) + 1)):
            self.count += len(batch)
            good = [(number, row) for number, row in batch if isinstance(row, list)]
            digest.update(records.encode([row for _, row in good]).encode())
            place = functools.partial(self._place, [number for number, _ in good])
            columns = zip(*(row for _, row in good), strict=True)
            for survey, column in zip(surveys, columns, strict=False):
                survey.see(column, place)
        self.digest = digest.hexdigest()
        self._surveys = {
            at: each
            for at, each in enumerate(surveys)
            if (given[at] or each.kinds) and each.name != TYPES
        }
        headed = any(given)
        for at in self._surveys:
            if headed and at and not given[at]:
                warn(
                    f"{name}: column {at + 1} has values and no name. Name it, or if the line "
                    "taken for the header is a title, remove that."
                )
        counts = collections.Counter(survey.name for survey in self._surveys.values())
        self.names = list(counts)
        self._lists = {name for name, count in counts.items() if count > 1}
        self._customs = {mark for each in surveys if each.kind != WORD for mark in each.proof}
        if delimiter == ";":
            self._customs.add(SEMICOLONS)
        elif (delimiter == "," or pointed) and "," not in self._customs:
            self._customs.add(POINT)

    def _place(self, numbers: list[int], at: int) -> str:
        return f"{self._name} line {numbers[at]}"

    def _wants(self, expected: Expectation) -> Iterator[tuple[int, str, Want]]:
        names = respelled(self.names, expected.wants)
        for at, survey in self._surveys.items():
            want = expected.want(name := names[survey.name])
            yield at, name, Want.EXACT if want is Want.KEY and self._exported else want

    def placed(self, expected: Expectation) -> Iterator[Placed]:
        plan: list[tuple[int, str, Convert]] = []
        lists: dict[str, list[int]] = collections.defaultdict(list)
        for at, name, want in self._wants(expected):
            if (survey := self._surveys[at]).name in self._lists:
                lists[name].append(at)
                convert: Convert = as_text
            else:
                convert = Typing(survey, self._customs, self._warn).converter(want)
            plan.append((at, name, functools.lru_cache(256, typed=True)(convert)))
        for number, row in self._frame():
            place = f"{self._name} line {number}"
            if isinstance(row, InputError):
                yield place, row
                continue
            record = {}
            try:
                for at, name, convert in plan:
                    record[name] = convert(row[at])
            except ValidationError as invalid:
                yield place, invalid.at(f"{place}: {printable(name)}", row[at])
            else:
                for name, places in lists.items():
                    record[name] = [as_text(row[at]) for at in places if row[at] != ""]
                expected.unpack(record)
                yield place, record
