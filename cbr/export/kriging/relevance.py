"""The same sums for a model that learns, which takes them from its cases for each query.

It judges each feature alone, where the engine also looks at pairs.
"""

from collections.abc import Sequence

import numpy as np

from cbr.export.cases import Cases
from cbr.export.kriging.axes import MISSING, Axes, Term
from cbr.export.kriging.statistics import Sums
from cbr.export.layout import Slot
from cbr.export.scoring import column
from cbr.export.tensors import Tensor, constant, maximum, minimum, ratio, where
from cbr.reuse.kriging import relevance
from cbr.reuse.kriging.axes import BINS
from cbr.reuse.kriging.statistics import Target

_LABELS = 16  # So many of a feature's labels have a bin of their own.


def _terms(axes: Axes) -> list[Term]:
    terms = [Term(slot, at) for slot in axes.lines for at in (MISSING, *range(BINS))]
    for slot in axes.labelled:
        labels = 2 if slot.feature.type == "boolean" else _LABELS + 1
        terms += [Term(slot, at) for at in (MISSING, *range(labels))]
    return terms + [Term(slot, None) for slot, line in axes.lines.items() if not line.period]


def _in_trend(axes: Axes, term: Term) -> bool:
    line = axes.lines.get(term.slot)
    return term.bin in (MISSING, None) or line is None or bool(line.period)


def of_cases(
    target: Target, slots: Sequence[Slot], cases: Cases, counts: Tensor, totals: Tensor
) -> Sums:
    """`counts` has a row for each group and `totals` for each channel, with a column for a case."""
    axes = Axes(slots, _LABELS)
    terms = _terms(axes)
    design = axes.read(cases.columns, terms) if terms else counts.slice(0, 0, 0)

    def picking(wanted: Sequence[bool]) -> Tensor:
        """The matrix that sums the wanted terms by feature."""
        return constant(np.eye(len(slots))[:, axes.owners(terms)] * np.array(wanted))

    of_bins = picking([term.bin is not None for term in terms])
    of_size = picking([term.bin is None for term in terms])
    of_missing = picking([term.bin == MISSING for term in terms])

    # These have a column for each group or channel.
    by_case, targets = counts.transpose(1, 0), totals.transpose(1, 0)
    count, total = by_case.sum(0), targets.sum(0)
    term_counts, term_totals = design @ by_case, design @ targets
    observations, earned = counts.sum(0), totals.sum(0)
    each_square, each_case = ratio(earned * earned, observations), (observations > 0).floats()
    if target == "rewards":
        is_whole = abs(earned - (earned + 0.5).floor()) < 1e-6
        each_square = where(is_whole, earned, each_square)
        each_case = where(is_whole, observations, each_case)
    squares, size = each_square.sum(1), each_case.sum(1)
    of_means, groups = ratio(total * total, count).sum(1), (count > 0).floats().sum(1)
    about_means = where(squares - of_means > 1e-5 * squares, squares - of_means, 0)
    freedom = size - groups
    columns = maximum((total > 0).floats().sum(1) - 1, 1) if target == "classes" else 1

    def beyond_chance(explained: Tensor, used: Tensor) -> Tensor:
        chance = ratio(used, freedom)
        share = ratio(maximum(ratio(explained, about_means) - chance, 0), 1 - chance)
        return where((used > 0) & (used < freedom) & (about_means > 0), share, 0)

    by_bin = where(term_counts > 1e-6, ratio(term_totals * term_totals, term_counts), 0)
    between = of_bins @ by_bin.sum(1)
    filled = of_bins @ (term_counts > 0).floats().sum(1)
    sizes = of_size @ design
    known, sized, squared = count - of_missing @ term_counts, sizes @ by_case, sizes**2 @ by_case
    spread = squared - ratio(sized * sized, known)
    along = sizes @ targets - ratio(sized, known) * (total - of_missing @ term_totals)
    line = where(spread > 1e-4 * squared, ratio(along * along, spread), 0).sum(1)
    shares = maximum(
        beyond_chance(between - of_means, filled - groups), beyond_chance(line, groups)
    )

    mean, square = (ratio(each.sum(1), known.sum(1)) for each in (sized, squared))
    size_variances = where(square - mean * mean > 1e-4 * square, square - mean * mean, 0)
    lines = [axes.lines.get(slot) for slot in slots]
    stretches = column([line.stretch if line and not line.period else 0 for line in lines])
    is_label = column([slot in axes.labelled for slot in slots])
    same = (of_bins - of_missing) @ ratio(term_counts.sum(1), count.sum(1)) ** 2
    distances = minimum(size_variances.sqrt() * (relevance.MEAN_DIFFERENCE * stretches), 1)
    distances += maximum(1 - same, 0) * is_label
    distances += relevance.UNKNOWN_DISTANCE * ((stretches == 0) & (is_label == 0))

    kept = [at for at, term in enumerate(terms) if _in_trend(axes, term)]
    term_sums = term_counts.take(kept, 0)
    towards = term_totals.take(kept, 0) - term_sums * ratio(total, count)
    by_group = target == "rewards"

    def products(places: Tensor) -> Tensor:
        some = design.take(constant(kept).integers().take(places, 0), 0)
        centres = ratio(term_sums.take(places, 0), count).transpose(1, 0).unsqueeze(2)
        centred = (some - centres) * counts.sqrt().unsqueeze(1)
        return centred @ centred.swapped(3)

    return Sums(
        target=target,
        axes=axes,
        variance=ratio(about_means, count.sum(1)),
        cases=size,
        error=(6 * groups / columns).sqrt() / maximum(freedom, 1),
        shares=minimum(shares, 1),
        distances=distances,
        size_variances=size_variances,
        can_tell=((filled < size) | (constant(stretches) > 0)).floats(),
        counts=count.reshape(-1, 1, 1),
        totals=total.reshape(-1, 1, 1) if by_group else total.unsqueeze(0),
        terms=[terms[at] for at in kept],
        term_sums=term_sums.transpose(1, 0).unsqueeze(2),
        towards=towards.transpose(1, 0).unsqueeze(2) if by_group else towards.unsqueeze(0),
        products=products,
    )
