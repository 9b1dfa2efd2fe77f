"""What `next_question` and `what_if` give back."""

from collections.abc import Iterable
from typing import Any

import attrs

from cbr.core import display
from cbr.core.records import Record


@attrs.frozen(eq=False)
class Question:
    """A feature that is worth finding out.

    Attributes:
        feature: Its name.
        gain: From 0 to 1: how much of the doubt about the solution its value should remove, as a
            share of that before anything was known. It is 1 if a rule needs the value.
        values: Up to eight values that the cases in play have, the likeliest first. Of a number,
            each stands for those around it.
    """

    feature: str
    gain: float
    values: list[Any]

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values.

        Returns:
            The attributes.
        """
        return attrs.asdict(self)


@attrs.frozen(eq=False)
class Edit:
    """A change to a query that changes its advice.

    Attributes:
        changes: The new values, by feature.
        case: The stored case that they all come from.
        distance: From 0 to 1: how much similarity to the query the changes give up.
        solution: The advice after them.
        confidence: The confidence of that advice.
        novelty: The novelty of the changed query, as that advice has it.
        has_precedent: False if the novelty is 0.99 or more and no rule forces the advice. No case
            is then close enough to rely on, whatever the confidence.
    """

    changes: Record
    case: Record
    distance: float
    solution: Any
    confidence: float
    novelty: float | None
    has_precedent: bool

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values.

        Returns:
            The attributes.
        """
        return attrs.asdict(self)


class Edits(list[Edit]):
    """What `what_if` gives back: a list of edits, the smallest first and the unprecedented last.

    Attributes:
        reason: What was found, or why nothing was, in a sentence.
        warnings: What was left out or is doubtful about the query, in sentences.
    """

    reason: str
    warnings: list[str]

    def __init__(self, edits: Iterable[Edit], reason: str, warnings: list[str]) -> None:
        super().__init__(edits)
        self.reason, self.warnings = reason, warnings

    def __repr__(self) -> str:
        return f"Edits({super().__repr__()}, reason={self.reason!r})"

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values.

        Returns:
            The `edits`, the `reason` and the `warnings`.
        """
        edits = [edit.to_dict() for edit in self]
        return {"edits": edits, "reason": self.reason, "warnings": list(self.warnings)}

    def to_frame(self) -> Any:
        """Give the same as a pandas frame.

        Returns:
            A row for each edit, with its attributes.
        """
        return display.frame([edit.to_dict() for edit in self], list(attrs.fields_dict(Edit)))

    def _repr_html_(self) -> str:
        return display.page(self.reason, [edit.to_dict() for edit in self], warnings=self.warnings)
