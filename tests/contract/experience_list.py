"""A plain list of experiences, and seeded play that does the same to it and to a base."""

import io
import random

import pytest

import cbr
from tests.samples import TENANTS, memory

SCHEMA = TENANTS | {"solution": "move", "outcome": "won", "time": "tick"}
A = {"tenant": "a"}
MOVES = ["u", "v", "w"]


def state(record):
    return tuple(record.get(name) for name in ("x", "colour", "move", "who"))


class Experiences(dict):
    """By id: the record, and its later outcomes by event id, each a reward and a time."""

    def keep(self, record):
        self[record["id"]] = record, {}

    def up_to(self, tick):
        return Experiences(
            (id, (record, {name: x for name, x in later.items() if x[1] <= tick}))
            for id, (record, later) in self.items()
            if record["tick"] <= tick
        )

    def passing(self, test):
        return Experiences((id, each) for id, each in self.items() if test(each[0]))

    def totals(self):
        """By state: how many experiences, how many outcomes, and the sum of their rewards."""
        found = {}
        for record, later in self.values():
            rewards = [
                x for x in (record.get("won"), *(x for x, _ in later.values())) if x is not None
            ]
            count, outcomes, total = found.get(state(record), (0, 0, 0))
            found[state(record)] = count + 1, outcomes + len(rewards), total + sum(rewards)
        return found

    def afresh(self):
        base = memory(SCHEMA)
        for record, later in sorted(self.values(), key=lambda each: each[0]["tick"]):
            key = base.retain(record)
            for name, (reward, at) in later.items():
                base.record_outcome(key, reward, at=at, event_id=name)
        return base


def matched(base, **keywords):
    """By state: the count, and the mean reward."""
    found = base.retrieve(A | {"x": 1}, k=1000, rerank={"outcome": 1}, **keywords)
    assert len({state(match.case) for match in found}) == len(found)
    return {state(match.case): (match.count, pytest.approx(match.score)) for match in found}


def means(listed):
    return {
        x: (n, total / rated if rated else 0.5) for x, (n, rated, total) in listed.totals().items()
    }


def advised(base, **keywords):
    found = []
    for x in (0, 1.5):
        advice = base.recommend(A | {"x": x, "colour": "red"}, **keywords)
        options = [(y.solution, y.cases, y.support, y.expected_reward) for y in advice.options]
        figures = [advice.confidence, advice.novelty, *(y for each in options for y in each[1:])]
        found.append(([each[0] for each in options], pytest.approx(figures, abs=1e-9)))
    return found


def plain(answers):
    return [(names, figures.expected) for names, figures in answers]


class Player:
    """`handles` are on one base. `reopened` closes them, and gives others."""

    def __init__(self, seed, handles, reopened=None):
        self.rng, self.handles, self._reopened = random.Random(seed), handles, reopened
        self.listed, self.retired = Experiences(), Experiences()
        self.tick, self.pending, self.sent = 0, [], []

    @property
    def base(self):
        return self.rng.choice(self.handles)

    def reward(self):
        return self.rng.randint(0, 8) / 8

    def situation(self):
        rng = self.rng
        return A | {
            "x": rng.randint(0, 2),
            "colour": rng.choice(["red", "blue"]),
            "tick": self.tick,
        }

    def record(self):
        rng = self.rng
        own = {"move": rng.choice(MOVES), "won": rng.choice([None, self.reward(), self.reward()])}
        own |= {"who": rng.choice([None, None, "ann"]), "tick": self.tick - rng.choice([0, 0, 9])}
        return self.situation() | {name: x for name, x in own.items() if x is not None}

    def some_id(self):
        return self.rng.choice(sorted(self.listed))

    def retain(self):
        record = self.record() | ({"id": f"g{self.tick}"} if self.rng.random() < 0.5 else {})
        event_id = self.rng.choice([None, f"e{self.tick}"])
        key = self.base.retain(record, event_id=event_id)
        self.listed.keep(record | key)
        if event_id:
            self.sent.append((record, event_id, key["id"]))

    def retry(self):
        if alive := [each for each in self.sent if each[2] in self.listed]:
            record, event_id, id = self.rng.choice(alive)
            assert self.base.retain(record, event_id=event_id)["id"] == id

    def add_again(self):
        record, _ = self.listed[self.some_id()]
        self.base.add(record)

    def correct(self):
        """Another state, time and outcome, with the same solution."""
        old, later = self.listed[id := self.some_id()]
        record = self.record() | {"id": id, "move": old["move"], "won": self.reward()}
        self.base.retain(record)
        self.listed[id] = record, later

    def decide(self):
        query = self.situation()
        advice = self.base.recommend(query, among=MOVES, explore=0.5, seed=self.tick, log=True)
        self.pending.append((advice.key, query, advice.solution))

    def feedback(self):
        if self.pending:
            key, query, solution = self.pending.pop(self.rng.randrange(len(self.pending)))
            (logged,) = self.base.decisions(A, id=key["id"])
            if not logged["erased"]:
                done = self.rng.choice([None, *MOVES])
                self.base.feedback(key, self.reward(), solution=done and self.rng.choice(MOVES))
                last = self.reward()
                assert self.base.feedback(key, last, solution=done) == key
                self.listed.keep(query | key | {"move": done or solution, "won": last})

    def outcome(self):
        id, name, reward = self.some_id(), self.rng.choice("abc"), self.reward()
        self.base.record_outcome(A | {"id": id}, reward, at=self.tick, event_id=name)
        self.listed[id][1][name] = reward, self.tick

    def delete_outcome(self):
        id, name = self.some_id(), self.rng.choice("abc")
        had = self.listed[id][1].pop(name, None) is not None
        assert self.base.delete_outcome(A | {"id": id}, name) == had

    def delete(self):
        del self.listed[id := self.some_id()]
        assert self.base.delete(A | {"id": id})

    def supersede(self):
        gone = state(self.listed[id := self.some_id()][0])
        self.base.supersede(A | {"id": id})
        for each in self.listed.passing(lambda x: state(x) == gone):
            self.retired[each] = self.listed.pop(each)

    def purge(self):
        tick, now = self.tick - self.rng.randint(10, 60), self.tick
        ids = self.rng.sample(sorted(self.listed), 1)
        keywords, test = self.rng.choice(
            [
                ({"where": {"tick": {"lte": tick}}}, lambda x, _: x["tick"] <= tick),
                ({"where": {"id": ids}}, lambda x, _: x["id"] in ids),
                ({"where": {"won": 0, "x": 1}}, lambda x, _: (x.get("won"), x["x"]) == (0, 1)),
                (
                    {"max_age": 50, "now": now},
                    lambda x, later: now - max([x["tick"], *(at for _, at in later.values())]) > 50,
                ),
            ]
        )
        gone = []
        for each in (self.listed, self.retired):
            gone += (own := [id for id, experience in each.items() if test(*experience)])
            for id in own:
                del each[id]
        for dry_run in (True, False):
            purged = self.base.purge(A, dry_run=dry_run, **keywords)
            assert [key["id"] for key in purged.cases] == sorted(gone)
        logged = {each["id"] for each in self.base.decisions()}
        self.pending = [each for each in self.pending if each[0]["id"] in logged]

    def copies(self, folder):
        base = self.base
        base.save(slot := io.BytesIO())
        yield cbr.load(io.BytesIO(slot.getvalue()))
        base.export(folder / "all.jsonl")
        yield memory(SCHEMA, cbr.read(folder / "all.jsonl"))
        target = memory(SCHEMA)
        for _ in range(2):
            base.migrate(target)
        yield target

    def reopen(self):
        if self._reopened:
            self.handles = self._reopened(self.handles)

    def play(self, turns):
        moves = [self.retain] * 12 + [self.decide, self.feedback, self.outcome] * 3
        moves += [self.retry, self.add_again, self.correct, self.delete_outcome, self.delete] * 2
        moves += [self.supersede, self.purge, self.reopen]
        for _ in range(turns):
            self.tick += 1
            (self.rng.choice(moves) if self.listed else self.retain)()

    def check(self, base):
        listed, fresh, tick = self.listed, self.listed.afresh(), self.tick - self.rng.randint(0, 40)
        assert matched(base) == means(listed)
        for id, (record, later) in (listed | self.retired).items():
            assert base.get(A | {"id": id}) == record
            own = [x for x in base.outcomes(record) if "id" not in x and x["event_id"]]
            assert {x["event_id"]: (x["reward"], x["at"]) for x in own} == later
        for keywords in ({}, {"half_life": 20, "now": self.tick}):
            assert advised(base, **keywords) == plain(advised(fresh, **keywords))

        past = listed.up_to(tick)
        assert matched(base, as_of=tick) == means(past)
        for keywords in ({}, {"half_life": 20}):
            expected = advised(past.afresh(), now=tick, **keywords)
            assert advised(base, as_of=tick, **keywords) == plain(expected)

        for where, test in (
            ({"tick": {"gt": tick}}, lambda x: x["tick"] > tick),
            ({"tick": {"gte": tick - 20, "lt": tick}}, lambda x: tick - 20 <= x["tick"] < tick),
            ({"won": {"gte": 0.5}, "x": [0, 1]}, lambda x: x.get("won", 0) >= 0.5 and x["x"] < 2),
            ({"id": {"not_in": sorted(listed)[::2]}}, lambda x: x["id"] in sorted(listed)[1::2]),
        ):
            assert matched(base, where=where) == means(listed.passing(test)), where
            shown = base.retrieve(A | {"x": 1}, k=1000, where=where)
            assert all(test(match.case) and listed[match.id][0] == match.case for match in shown)
            assert matched(base, where=where, as_of=tick) == means(past.passing(test)), where


def record_of(number):
    """A repeat of one of a few states, with all that its experience is known by."""
    rng = random.Random(number)
    own = {"id": f"g{number}", "tick": number, "won": rng.randint(0, 4) / 4}
    return A | own | {"x": rng.randint(0, 2), "move": rng.choice(MOVES)}


def step(listed, number):
    """Every fourth step deletes an experience, which is often a case's own record."""
    if number % 4 == 3 and listed:
        del listed[oldest := min(listed, key=lambda id: int(id[1:]))]
        return lambda base: base.delete(A | {"id": oldest})
    listed.keep(record := record_of(number))
    return lambda base: base.retain(record)


def play_without_end(folder, start):
    base, listed = cbr.open(folder), Experiences()
    for number in range(10**9):
        call = step(listed, number)
        if number >= start:
            call(base)
            yield number
