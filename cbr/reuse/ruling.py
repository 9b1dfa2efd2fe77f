"""The schema's rules, applied to one request for advice: they narrow the options, or force one."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from cbr.errors import ValidationError, listing, show
from cbr.index.cache import View, tables
from cbr.query.query import Query
from cbr.retrieval.explain.reasons import Code, Reason
from cbr.reuse import solutions
from cbr.reuse.advice import Option, Step, Verdict
from cbr.reuse.plans import precedents
from cbr.reuse.policy import Policy
from cbr.schema import rules, solution_labels
from cbr.schema.rules import Findings, Legal, Rule
from cbr.schema.schema import Schema


@attrs.define(eq=False)
class Ruling:
    schema: Schema
    findings: Findings
    asked: Policy
    """The caller's."""
    policy: Policy
    """The same, within what the rules allow."""
    force: Rule | None = None
    """The rule that decides."""
    solution: Any = None
    """Its option, as `among` spells it, or else the cases, or else the rule."""
    forbids: list[tuple[Rule, list[Any]]] = attrs.field(factory=list)
    """The rules that removed legal options, each with those."""
    leaves_nothing: bool = False
    skipped: list[str] = attrs.field(factory=list)
    """For each force that holds and is not legal, why."""

    @classmethod
    def of(cls, query: Query, policy: Policy, view: View) -> "Ruling":
        schema = query.schema
        ruling = cls(schema, Findings.of(schema.rule_settings, query.source or {}), policy, policy)
        for rule in ruling.findings.forces:
            if obstacle := ruling._obstacle(rule):
                option = show(*rule.options.values())
                ruling.skipped.append(f"Skipped {rule.title}: it forces {option}, {obstacle}.")
            else:
                ruling._force(rule, view)
                return ruling
        if ruling.findings.forbids:
            ruling._narrow(view)
        return ruling

    def _forbidder(self, label: str | None) -> Rule | None:
        return next((rule for rule in self.findings.forbids if label in rule.options), None)

    def _obstacle(self, force: Rule) -> str | None:
        (label,), policy = force.options, self.asked
        if rule := self._forbidder(label):
            return f"which {rule.title} forbids"
        if policy.among is not None and label not in policy.among:
            return "which among does not list"
        needs = solution_labels.requirements(self.schema.reuse_settings).get(label, {})
        lacking = [step for need, step in needs.items() if need not in policy.done]
        return f"which requires {show(lacking[0])} first" if lacking else None

    def _force(self, rule: Rule, view: View) -> None:
        """The cases are still weighed, for the evidence, but chance and limits play no part."""
        ((label, written),), among = rule.options.items(), self.policy.among
        spelled = among or ({} if self.schema.has_plans else solutions.spellings(view, [label]))
        self.force = rule
        self.solution = spelled[label] if label in spelled else copy.deepcopy(written)
        if self.schema.has_plans:
            self.policy = Policy(
                among, done=self.policy.done, next_step=Legal(label), is_forced=True
            )
        else:
            self.policy = Policy({label: self.solution}, is_forced=True)

    def _narrow(self, view: View) -> None:
        legal, options = self.findings.legal(), self.policy.among or self._known(view)
        for rule in self.findings.forbids:
            if removed := [shown for label, shown in rule.options.items() if label in options]:
                self.forbids.append((rule, removed))
        if self.schema.has_plans:
            self.policy = attrs.evolve(self.policy, next_step=Legal(None, legal.forbidden))
        elif self.forbids:
            left = {label: x for label, x in options.items() if label not in legal.forbidden}
            self.leaves_nothing = not left
            self.policy = attrs.evolve(self.policy, among=left or self.policy.among)

    def _known(self, view: View) -> Mapping[str, Any]:
        if not self.schema.has_plans:
            return solutions.spellings(view)
        required = solution_labels.requirements(self.schema.reuse_settings).values()
        return dict.fromkeys(
            set[str]().union(*map(precedents.known_steps, tables(view)), *required)
        )

    def awaited(self) -> set[str]:
        """The fields whose values could yet make some rule change the advice."""
        return {
            rules.holder(self.schema, field)
            for rule, fields in self.findings.unchecked
            if self._could_matter(rule)
            for field in fields
        }

    def _could_matter(self, rule: Rule) -> bool:
        if self.force is None:
            return not rule.forces or self._obstacle(rule) is None
        has_same = self.force.options.keys() <= rule.options.keys()
        if rule.forces:
            return rule.number < self.force.number and not has_same and not self._obstacle(rule)
        return has_same

    def warnings(self) -> Iterator[str]:
        for rule, fields in self.findings.unchecked:
            yield (
                f"Could not check {rule.title}, so it was not applied: the query has no value of "
                f"{listing(fields)} that settles it. Give one, or set or_missing in the rule."
            )
        yield from self.skipped

    def account(self) -> str:
        """What the rules did, in a sentence, or "" if nothing."""
        if self.force:
            return _sentence([f"{self.force.title} forces {show(self.solution)}"])
        return _sentence(
            [f"{rule.title} forbids {listing(map(show, x), 5)}" for rule, x in self.forbids]
        )

    def applied(self, verdict: Verdict) -> Verdict:
        """The verdict that was reached under `policy`, with the rules' part in it."""
        if self.force:
            return self._forced(verdict, self.force)
        if not self.forbids:
            return verdict
        reasons = [*verdict.reasons, *(_reason(rule, removed) for rule, removed in self.forbids)]
        return attrs.evolve(verdict, reason=f"{verdict.reason} {self.account()}", reasons=reasons)

    def _forced(self, verdict: Verdict, rule: Rule) -> Verdict:
        solution, steps = self.solution, []
        if self.schema.has_plans:
            solution = verdict.solution or [self.solution]
            steps = list(verdict.steps) or [Step(self.solution, "added", 0.0, "")]
            first = next(at for at, step in enumerate(steps) if step.action != "removed")
            steps[first] = attrs.evolve(steps[first], reason=self.account())
        option = verdict.options[0] if verdict.options else Option(solution, 0.0, None, 0)
        option.probability = 1.0
        return attrs.evolve(
            verdict,
            solution=solution,
            confidence=1.0,
            options=[option],
            reason=self.account(),
            reasons=[_reason(rule, self.solution)],
            steps=steps,
        )

    def broken_by(self, solution: Any) -> Rule | None:
        """The rule that some other solution than the advised one would break."""
        if self.schema.has_plans:
            solution = solution[0] if solution else None
        read = solution_labels.option_reader(self.schema.reuse_settings, self.schema.solution)
        try:
            label = None if solution is None else read(solution)
        except ValidationError:
            label = None
        if self.force:
            return None if label in self.force.options else self.force
        return self._forbidder(label)


def _sentence(clauses: list[str]) -> str:
    text = ", and ".join(clauses)
    return text and f"{text[0].upper()}{text[1:]}."


def _reason(rule: Rule, options: Any) -> Reason:
    fields = list(dict.fromkeys(each.field for each in rule.conditions))
    context = {"fields": fields, "rule": rule.number, "name": rule.name}
    context["force" if rule.forces else "forbid"] = copy.deepcopy(options)
    return Reason(Code.RULE, 0.0, context)
