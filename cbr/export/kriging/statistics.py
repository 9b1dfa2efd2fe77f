"""What the weights and the trend are made from, taken from the engine's sums."""

from collections.abc import Callable, Sequence

import attrs
import numpy as np

from cbr.core.arrays import Floats
from cbr.export.kriging.axes import MISSING, Axes, Term
from cbr.export.layout import Slot
from cbr.export.scoring import column
from cbr.export.tensors import Tensor, constant
from cbr.reuse.kriging.axes import Axis, LabelAxis
from cbr.reuse.kriging.relevance import Relevance
from cbr.reuse.kriging.statistics import Statistics, Target
from cbr.schema.schema import Schema


@attrs.frozen(kw_only=True)
class Sums:
    """A *group* is the cases of one option if there are rewards, and otherwise all.

    Numbers are counted from their mean, in standard deviations.
    """

    target: Target
    axes: Axes
    variance: Tensor
    cases: Tensor
    error: Tensor
    shares: Tensor
    """This and the next three have a row for each feature, as `Relevance` gives it alone."""
    distances: Tensor
    size_variances: Tensor
    can_tell: Tensor
    interactions: tuple[Floats, Floats] | None = None
    """What each two features explain together, and what one standard error takes from that."""
    counts: Tensor
    """The axes of these are the groups, and those of a matrix."""
    totals: Tensor
    """A column for each channel."""
    terms: Sequence[Term]
    """Those of the trend."""
    term_sums: Tensor
    """A row for each term."""
    towards: Tensor
    """A row for each term, and a column for each channel: its products with the centred target."""
    products: Callable[[Tensor], Tensor]
    """From the places of some terms, to their sums of products about their means."""


def _terms(slot: Slot, axis: Axis) -> dict[Term, int]:
    """Each with its slot in the engine's sums."""
    if not axis.is_paired:
        return {}
    if isinstance(axis, LabelAxis):
        labels = slot.encoding.labels
        bins = {MISSING: axis.slots[0]}
        bins |= {labels[x]: at for x, at in axis.by_label.items() if x in labels}
    else:
        bins = dict(zip([MISSING, *range(len(axis.slots) - 1)], axis.indicators, strict=False))
    terms = {Term(slot, each): bins[each] for each in sorted(bins)}
    return terms | ({Term(slot, None): axis.slope} if axis.slope >= 0 else {})


def _products(statistics: Statistics, group: int, slots: list[int], counts: Floats) -> Floats:
    """As `Trend` finds them. `counts` has the group's sum for every slot."""
    order = {slot: at for at, slot in enumerate(statistics.paired)}
    places = np.array([order.get(slot, 0) for slot in slots], np.intp)
    later, earlier = np.maximum.outer(places, places), np.minimum.outer(places, places)
    cells = later * (later + 1) // 2 + earlier
    pairs = _row(statistics.pair_counts.cells.array, group, cells.max(initial=0) + 1)[cells]
    np.fill_diagonal(pairs, [counts[x if statistics.owners[x] >= 0 else x + 1] for x in slots])
    centred: Floats = pairs - np.outer(counts[slots], counts[slots]) / (counts[0] or 1)
    return centred


def _row(sums: Floats, at: int, width: int) -> Floats:
    """The sums have only grown as far as they were needed."""
    if not 0 <= at < len(sums):
        return np.zeros(width)
    return np.pad(sums[at], (0, max(width - sums.shape[1], 0)))[:width]


def of_engine(
    target: Target,
    statistics: Statistics,
    schema: Schema,
    slots: Sequence[Slot],
    labels: Sequence[str],
) -> Sums:
    """`slots` are in the order of the features' axis, and `labels` are the model's solutions."""
    names = list(schema.features)
    axes = [statistics.axes[names.index(slot.feature.name)] for slot in slots]
    whole = Relevance(statistics, axes)
    alone = [Relevance(statistics, [axis]) for axis in axes]
    unit = (whole.variance**0.5 or 1) if target == "numbers" else 1
    together = whole.interactions(axes, 0)
    interactions = (together, together - whole.interactions(axes, 1)) if together.any() else None

    width = len(statistics.owners)
    channels = [0] if target == "numbers" else [statistics.channels.get(x, -1) for x in labels]
    groups = channels if statistics.by_option else [0]
    counts = np.array([_row(statistics.counts.cells.array, at, width) for at in groups])
    sums = np.array([_row(statistics.sums.cells.array, at, width) for at in channels]) / unit
    sums = sums[:, :, None] if statistics.by_option else sums.T[None]
    terms = {
        term: at
        for slot, axis, own in zip(slots, axes, alone, strict=True)
        for term, at in _terms(slot, axis).items()
        if slot.weight and (own.size_variances[0] if term.bin is None else counts[:, at].any())
    }
    listed = sorted(terms, key=lambda term: term.bin is None)
    at = [terms[term] for term in listed]
    sizes, totals = counts[:, :1, None], sums[:, :1]
    term_sums = counts[:, at, None]
    products = constant(
        [_products(statistics, x, at, y) for x, y in zip(groups, counts, strict=True)]
    )
    return Sums(
        target=target,
        axes=Axes(slots),
        variance=constant(whole.variance / unit**2),
        cases=constant(statistics.cases),
        error=constant(whole.error),
        shares=constant(np.nan_to_num(column([each.shares[0] for each in alone]))),
        distances=constant(column(whole.distances)),
        size_variances=constant(column(whole.size_variances)),
        can_tell=constant(column([each.can_tell for each in alone])),
        interactions=interactions,
        counts=constant(sizes),
        totals=constant(0 * totals if target == "numbers" else totals),
        terms=listed,
        term_sums=constant(term_sums),
        towards=constant(sums[:, at] - term_sums * totals / np.where(sizes, sizes, 1)),
        products=lambda places: products.take(places, 1).take(places, 2),
    )
