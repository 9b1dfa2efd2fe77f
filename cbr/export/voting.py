"""The nearest cases' vote as a graph: the counterpart of `voting.Vote`."""

from cbr.export import top_k
from cbr.export.float32 import STEP
from cbr.export.options import Options, Scores, best_by
from cbr.export.scoring import Scan
from cbr.export.tensors import Tensor, constant, maximum, ratio
from cbr.schema.reuse import ReuseSettings


def vote_weights(reuse: ReuseSettings, scores: Tensor) -> Tensor:
    """Each case's weight relative to the best one's. Those that are not present score 0."""
    if not reuse.sharpness:
        return (scores > 0).floats()
    return ratio(scores, scores.max(-1)) ** reuse.sharpness


def tolerance(reuse: ReuseSettings) -> float:
    """Shares of a vote that lie closer than this are the same."""
    return 8 * STEP * max(1, reuse.sharpness)


class Vote:
    """Among the cases of one lane."""

    def __init__(
        self, reuse: ReuseSettings, scan: Scan, losses: Tensor, options: Options, k: int
    ) -> None:
        self._reuse, self._options = reuse, options
        top = top_k.nearest(scan, losses, k)
        weights = vote_weights(reuse, top.scores)
        votes = weights * top.of(options.experience.recorded.seen)
        one_hot = options.one_hot(top.rows.squeeze(1))
        self._total = votes.sum(2, keep=False)
        self._voters = ratio(self._total**2, (votes * weights).sum(2, keep=False))
        self.support = options.widened(ratio((votes @ one_hot).squeeze(1), self._total))
        self._best_scores = options.widened((top.scores.swapped(3) * one_hot).max(1, keep=False))
        self.best_score = top.scores.max(2)

    def scores(self, choices: Tensor) -> Scores:
        """`choices` is 1 for each option that might be the right one."""
        support, smoothing = self.support, self._reuse.smoothing
        near = (self._best_scores > 0).floats()
        even = smoothing / maximum(choices.sum(1), 2)
        return Scores(
            figures=support,
            best=best_by(near, tolerance(self._reuse), support, self._best_scores),
            near=near,
            chances=choices * (support * self._voters + even) / (self._voters + smoothing),
            wins=support * self._total,
            losses=near * (1 - support) * self._total,
            by_reward=constant([[0]]),
        )
