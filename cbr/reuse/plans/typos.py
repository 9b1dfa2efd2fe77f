"""Warnings about steps that no plan has, and that are spelled nearly like one that some have."""

import functools
from collections.abc import Iterator

from cbr.errors import nearest, show
from cbr.index.cache import View, tables
from cbr.reuse.plans import precedents
from cbr.reuse.policy import Policy
from cbr.schema import solution_labels

_MOST = 200


@functools.lru_cache(1024)
def _meant(step: str, known: frozenset[str]) -> str | None:
    return nearest(step, sorted(known), cutoff=0.8)


def warnings(view: View, policy: Policy) -> Iterator[str]:
    """A tech tree may hold "armor 2" before any plan does, beside an "armor 1" that it names."""
    known = functools.reduce(
        frozenset.union, map(precedents.known_steps, tables(view)), frozenset[str]()
    )
    requires = solution_labels.requirements(view.schema.reuse_settings)
    named = set(requires).union(*requires.values())
    lists = {
        "done": [x for x in policy.done if x not in named],
        "among": [x for x in policy.among or () if x not in named],
        "requires": sorted(named),
    }
    for rule in view.schema.rule_settings:
        lists[rule.title] = [x for x in rule.options if x not in named]
    for name, given in lists.items():
        for step in [x for x in dict.fromkeys(given) if x not in known][:_MOST]:
            close = _meant(step, known)
            if close and not (step in requires and close in named):
                hint = f"Did you mean {show(close)}?"
                yield f"No plan here has the step {show(step)}, which {name} lists. {hint}"
