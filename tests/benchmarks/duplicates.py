"""Whether `similarity` tells a duplicate from a new report, beside TF-IDF and the plain cosine.

python tests/benchmarks/duplicates.py [CROSS_ENCODER]

Each of Hadoop's reports, in the order of their ids, is asked against the earlier ones and then
added. The later report of a linked pair is a duplicate.
"""

import functools
import sys
import tempfile

import attrs
import numpy as np
from bench import DATA, ROOT, read, remembering, second_stage
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score

import cbr
from cbr_models.dense import DenseEncoder

SCHEMA = cbr.Schema.load(ROOT / "schemas" / "incidents.toml")
MODEL, LINKS = SCHEMA.search.encoders["dense"]["model"], "bugs/hadoop_bugs-combined.csv"
LONGEST = 6000


def reports():
    found = sorted(read("bugs/hadoop_bugs.csv", schema=SCHEMA), key=lambda x: int(x[SCHEMA.id]))
    for report in found:
        room = LONGEST - len(report["Summary"]) - 1
        report["Description"] = (report.get("Description") or "")[:room]
    return found


def duplicates(ids):
    rows = (list(row.values()) for row in read(LINKS))
    pairs = [(int(a), int(b)) for a, others in rows for b in str(others).split(",")]
    return np.isin(ids, [max(pair) for pair in pairs if set(pair) <= set(ids)])


def best_earlier(similarities):
    return np.tril(similarities, -1).max(1)


def cross_fitted(truth, options):
    """Each fifth of the reports gets the option that does best on the other four."""
    sign = np.zeros(len(truth))
    for own in np.array_split(np.arange(len(truth)), 5):
        areas = {
            x: roc_auc_score(np.delete(truth, own), np.delete(y, own)) for x, y in options.items()
        }
        print("chosen:", name := max(areas, key=areas.get))
        sign[own] = options[name][own]
    return sign


def compare(truth, signs):
    """The intervals are from 2,000 draws of the reports, the same for every sign."""
    rng, count = np.random.default_rng(0), len(truth)
    draws = [np.arange(count), *rng.integers(count, size=(2000, count))]
    areas = {
        name: np.array([roc_auc_score(truth[at], np.asarray(sign)[at]) for at in draws])
        for name, sign in signs.items()
    }
    first = next(iter(areas.values()))
    for name, own in areas.items():
        (low, high), (least, most) = (
            np.quantile(x[1:], [0.025, 0.975]) for x in (own, first - own)
        )
        lead = f"{first[0] - own[0]:+.3f} ({least:+.3f} to {most:+.3f})"
        print(f"{name:32} AUC {own[0]:.3f} ({low:.3f} to {high:.3f})   the first's lead {lead}")


def main(folder, cross_encoder):
    cases, model = reports(), DenseEncoder.load(MODEL)
    truth = duplicates([int(case[SCHEMA.id]) for case in cases])
    print(f"{len(cases):,} reports, {truth.sum()} duplicates")
    texts, encode = list(map(SCHEMA.search.text, cases)), functools.cache(model.encode_query)
    own = {MODEL: lambda texts: list(map(encode, texts))}
    schema = attrs.evolve(SCHEMA, search=SCHEMA.search.to_dict() | {"cross_encoder": cross_encoder})
    with cbr.open(folder, schema, encoders=own | remembering(cross_encoder)) as base:
        rankings = {f"keyword_weight {x}": {"keyword_weight": x} for x in (0, 0.5)}
        rankings |= {"keywords, no model": {"strategy": "lexical"}}
        found, scores = {name: [] for name in rankings}, []
        for case in cases:
            for name, ranking in rankings.items():
                result = base.retrieve(case, **ranking)
                found[name].append(max((match.similarity for match in result), default=0))
                scores += [result[0].score if result else 0] * (name == "keyword_weight 0")
            base.add(case)
        words = TfidfVectorizer().fit_transform(texts)
        vectors = np.array(list(map(encode, texts)))
        options = {name: np.array(found[name]) for name in found if name.startswith("keyword_w")}
        signs = {"chosen on other folds": cross_fitted(truth, options)} | found
        signs |= {
            "the best score": scores,
            "scikit-learn's TF-IDF": best_earlier((words @ words.T).toarray()),
            "cosine": best_earlier(vectors @ vectors.T),
        }
        compare(truth, signs)
        judged = functools.partial(cbr.evaluate_retrieval, base, DATA / LINKS)
        run, best = judged(), np.array(signs["keyword_weight 0.5"])
        print(run, f"hybrid: {judged(strategy='hybrid').means}", sep="\n")
        flagged = best >= run.threshold
        caught, alarms = flagged[truth].mean(), flagged[~truth].mean()
        print(f"that threshold flags {caught:.0%} of duplicates, and {alarms:.0%} of the others")
        cat = base.retrieve(text="my cat is sick")[0]
        print(f'"my cat is sick": score {cat.score:.2f}, similarity {cat.similarity:.2f}')
        if cross_encoder:
            second_stage(judged, lambda text, **x: base.retrieve(text=text, **x), texts[::80])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch, sys.argv[1] if sys.argv[1:] else None)
