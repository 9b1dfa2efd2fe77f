"""The nearest cases' vote as a graph: the counterpart of `voting.Vote`."""

from typing import NamedTuple

from cbr.export import top_k
from cbr.export.cases import Experience
from cbr.export.contents import Contents
from cbr.export.float32 import STEP
from cbr.export.options import Options, Scores, best_by
from cbr.export.scoring import Scan
from cbr.export.tensors import Tensor, constant, maximum, ratio
from cbr.export.top_k import TopK
from cbr.schema.reuse import ReuseSettings


def vote_weights(reuse: ReuseSettings, scores: Tensor) -> Tensor:
    """Each case's weight relative to the best one's. Those that are not present score 0."""
    if not reuse.sharpness:
        return (scores > 0).floats()
    return ratio(scores, scores.max(-1)) ** reuse.sharpness


def tolerance(reuse: ReuseSettings) -> float:
    """Shares of a vote that lie closer than this are the same."""
    return 8 * STEP * max(1, reuse.sharpness)


class Turnout(NamedTuple):
    """The axes are the batch, and for the votes, the cases."""

    votes: Tensor
    total: Tensor
    voters: Tensor
    """Kish's effective sample size."""

    @classmethod
    def of(cls, reuse: ReuseSettings, scores: Tensor, seen: Tensor) -> "Turnout":
        weights = vote_weights(reuse, scores)
        votes = weights * seen
        total = votes.sum(2, keep=False)
        return cls(votes, total, ratio(total**2, (votes * weights).sum(2, keep=False)))

    @classmethod
    def among(cls, contents: Contents, top: TopK, experience: Experience) -> "Turnout":
        """That of the best k of some more cases."""
        reuse = contents.schema.reuse_settings
        last = top_k.kth_largest(top.scores, contents.at_most(contents.ranking.k))
        scores = top.scores * (top.scores >= last * (1 - tolerance(reuse))).floats()
        return cls.of(reuse, scores, top.of(experience.recorded.seen))

    def chances(self, reuse: ReuseSettings, support: Tensor, choices: Tensor) -> Tensor:
        """`choices` is 1 for each option that might be the right one."""
        even = reuse.smoothing / maximum(choices.sum(1), 2)
        return choices * (support * self.voters + even) / (self.voters + reuse.smoothing)


class Vote:
    """Among the cases of one lane."""

    def __init__(self, contents: Contents, scan: Scan, losses: Tensor, options: Options) -> None:
        self._reuse = contents.schema.reuse_settings
        top = top_k.nearest(scan, losses, contents.at_most(contents.ranking.k))
        self._turnout = Turnout.of(
            self._reuse, top.scores, top.of(options.experience.recorded.seen)
        )
        one_hot = options.one_hot(top.rows.squeeze(1))
        votes = (self._turnout.votes @ one_hot).squeeze(1)
        self.support = options.widened(ratio(votes, self._turnout.total))
        self._best_scores = options.widened((top.scores.swapped(3) * one_hot).max(1, keep=False))
        self.best_score = top.scores.max(2)

    def scores(self, choices: Tensor) -> Scores:
        support, total = self.support, self._turnout.total
        near = (self._best_scores > 0).floats()
        return Scores(
            figures=support,
            best=best_by(near, tolerance(self._reuse), support, self._best_scores),
            near=near,
            chances=self._turnout.chances(self._reuse, support, choices),
            wins=support * total,
            losses=near * (1 - support) * total,
            by_reward=constant([[0]]),
        )
