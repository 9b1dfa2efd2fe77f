"""Advice by planning as a graph: one Bellman backup at the query, over the engine's values.

It is the counterpart of `Graph.query`, `equations` and `advising` in `reuse/bellman/`. Unless a
name says otherwise, the axes are the batch, the known options, their precedents, and a spare one.
"""

from typing import NamedTuple

import numpy as np

from cbr.export import chances, forecasts, selection
from cbr.export.contents import Contents
from cbr.export.forecasts import Space
from cbr.export.game import Game
from cbr.export.options import Options, Pick, leading
from cbr.export.scoring import Question
from cbr.export.tensors import (
    Tensor,
    constant,
    first_of,
    maximum,
    minimum,
    packed,
    places,
    ratio,
    where,
)
from cbr.reuse.bellman import equations, graph, states

_NONE = 1e9  # A distance to no state, or the order of no step.


class Precedents(NamedTuple):
    steps: Tensor
    """Their places among the game's. This one has no last axis."""
    starts: Tensor
    gaps: Tensor
    real: Tensor


def _precedents(game: Game, distances: Tensor, legal: Tensor) -> Precedents:
    """The steps of each legal option's nearest states, or those of the query's own state alone."""
    counts, size = packed(game.counts), len(game.points)
    gaps, lenders = where(counts > 0, distances, _NONE).smallest(min(graph.PER_OPTION, size))
    lends = (gaps < _NONE) & ((gaps.at(0, 2) > 0) | gaps.equals(0))
    cells = lenders + constant(np.arange(len(game.counts))[:, None] * size).integers()
    counts = counts.reshape(-1).take(cells, 0) * lends.floats() * legal.unsqueeze(2)
    numbers = places(maximum(counts.largest(), 1).integers())
    is_real = numbers < counts.unsqueeze(3)
    steps = where(is_real, constant(game.firsts.ravel()).take(cells, 0).unsqueeze(3) + numbers, 0)
    orders = where(is_real, constant(game.steps["order"]).take(steps.integers(), 0), _NONE)
    orders, chosen = orders.reshape(0, 0, -1).smallest(
        maximum(counts.sum(2).largest(), 1).integers()
    )
    lender = (chosen.floats() / numbers.length(0).floats() + 1e-4).floor().integers()
    return Precedents(
        steps=steps.reshape(0, 0, -1).along(chosen).integers(),
        starts=constant(game.points).take(lenders.along(lender), 0),
        gaps=gaps.along(lender).unsqueeze(3),
        real=(orders < _NONE).floats().unsqueeze(3),
    )


def _values_at(game: Game, space: Space, points: Tensor) -> tuple[Tensor, Tensor]:
    """Each point's distance to the nearest stored state, and its two values."""
    count = min(states.TARGETS, len(game.points))
    distances, targets = space.distances(points, constant(game.points).transpose(1, 0)).smallest(
        count
    )
    distances = where(distances > equations.SAME * game.constants.step, distances, 0)
    nearest = distances.at(0, 3)
    if count < states.TARGETS:
        weights = ratio(nearest, distances)
    else:
        shares = ratio(distances, distances.at(-1, 3))
        weights = (1 - equations.TAPER * shares) / (shares + equations.PEAK)
    weights = where(nearest > 0, weights, distances.equals(0).floats())
    values = (weights.unsqueeze(3) @ constant(game.values).take(targets, 0)).squeeze(3)
    return nearest, values / weights.sum(3)


def _values(game: Game, space: Space, found: Precedents) -> tuple[Tensor, Tensor, Tensor]:
    """Each option's cautious and hopeful value, and the distance to its nearest precedent."""
    constants, priors, real, gaps = game.constants, game.priors, found.real, found.gaps

    def of_steps(name: str) -> Tensor:
        return packed(game.steps[name][None]).squeeze(0).take(found.steps, 0).unsqueeze(3) * real

    def unknown(distance: Tensor) -> Tensor:
        squares = minimum(distance / constants.step, 1e9) ** 2
        return squares / (1 + squares)

    def leap(distance: Tensor, is_exact: Tensor) -> Tensor:
        gradual = unknown(distance / equations.FAR)
        share = gradual if constants.borrows else where(is_exact, (distance > 0).floats(), gradual)
        return share * equations.MOST_LEAP

    goes_on, ends = of_steps("goes_on"), constant(game.ends).take(found.steps, 0)
    nearest = where(real > 0, gaps, _NONE).min(2)
    moved = forecasts.adapted(space, len(game.axes), found.starts, ends, gaps, real, goes_on)
    points = forecasts.gathered(space, moved, gaps, goes_on * (nearest > 0).floats())
    astray, ahead = _values_at(game, space, points)

    shares = of_steps("weight") * where(gaps > 0, ratio(nearest, gaps), 1)
    tries = shares.sum(2)
    shares = ratio(shares, tries)
    onward = shares * goes_on
    known = (shares * of_steps("reward")).sum(2) + (onward * of_steps("discount") * ahead).sum(2)
    hope = unknown(nearest) + (onward * unknown(astray)).sum(2)
    width = equations.DOUBT_WIDTH
    doubt = unknown(nearest / width) + (onward * unknown(astray / width)).sum(2)
    lost = (onward * leap(astray, nearest.equals(0))).sum(2)
    far = leap(nearest - nearest.min(1), nearest.min(1).equals(0))
    tried = minimum(tries, 1) * ratio(tries, tries + constants.chance)
    hope = 1 - tried * (1 - equations.MOST_HOPE * hope) * (1 - far * (shares - onward).sum(2))
    doubt = 1 - (1 - equations.MOST_DOUBT * doubt) * (1 - far) * (1 - lost)

    least = constant(priors.bottom)
    if constants.chance:
        count = of_steps("returns").sum(2)
        floor = ratio(of_steps("returned").sum(2), count) - ratio(constants.span, count.sqrt())
        least = where(nearest.equals(0) & (count > 0), maximum(floor, least), least)
    cautious, hopeful = known.at(0, 3), known.at(1, 3)
    cautious = maximum(cautious + doubt * (priors.lowest - cautious), least)
    hopeful = maximum(hopeful + hope * (priors.highest - hopeful), least)
    return cautious.reshape(0, -1), hopeful.reshape(0, -1), nearest.reshape(0, -1)


def _highest(values: Tensor, among: Tensor) -> Tensor:
    """Values tie if float32 cannot tell them apart."""
    size = abs(where(among > 0, values, -1e30).max(1))
    return leading(values, among, size * 4e-7)


def pick(
    contents: Contents, game: Game, question: Question, options: Options, explore: Tensor
) -> Pick:
    scan, legal, highest = question.scan, options.legal, game.priors.highest
    space = Space(game, question.query, scan.cases)
    distances = space.distances(space.point, constant(game.points).transpose(1, 0)).squeeze(2)
    found = _precedents(game, distances, options.known(legal))
    cautious, hopeful, nearest = map(options.widened, _values(game, space, found))
    valued = options.widened(found.real.max(2).reshape(0, -1))
    best = first_of(where(valued.max(1) > 0, _highest(cautious, valued), legal))

    # In a stored state, an option that was never taken there is wholly unknown.
    is_stored = (distances.min(2, keep=False).equals(0)) & space.is_whole.reshape(0, 1)
    hopes = where(is_stored & (nearest > 0), maximum(hopeful, highest), hopeful)
    hopes = _highest(where(valued > 0, hopes, highest), legal)
    shares = where(explore > 0, ratio(hopes, hopes.sum(1)), best)
    shares *= 1 - scan.empty.squeeze(2)
    if contents.ranking.minimums:
        losses = (scan.losses + question.barred + options.barred_unless(legal)).min(2)
        shares *= ((losses <= scan.alike_up_to).squeeze(2) | (explore > 0)).floats()
    figures = where(valued > 0, cautious, min(game.priors.lowest, contents.rewards.worst))
    leader = best * valued
    figures = where(valued.max(1) > 0, minimum(figures, (cautious * leader).sum(1)), figures)
    return Pick(
        selection.led_by(figures, leader),
        shares,
        chances.of_highest_value(cautious, hopeful, valued),
    )
