"""Fit the rule for answering, and score each set with the rule fitted on the others.

Usage: python -m tests.benchmarks.confidence FOLDER ... [--held-out FOLDER ...] [--write]

A folder holds scenarios.json beside docs/, as docs/benchmarks.md describes. Each large one is also played with only
its 3 and its 15 most asked pages, so that the rule holds for small folders.
"""

import argparse
import json
import shutil
import uuid
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import LogisticRegression

from bot import SupportBot
from bot.retrieval.confidence import bar_for
from bot.retrieval.retriever import Retriever
from ingest import ingest_folder
from knowledge.base.fitted import FITTED
from knowledge.base.text import fold
from tests.benchmarks import report, scratch
from tests.benchmarks.fit import write

SIGNALS = [name for name in FITTED["confidence"] if name != "bias"]
SMALL = (3, 15)
LARGE = 40  # pages


def bare(text):
    return "".join(fold(text).replace("*", "").replace("`", "").split())


def play(docs, scenarios):
    """For each turn that asks one thing: its signals, the bar, whether it is answerable, and whether it was found."""
    home, rows, found, retrieve = uuid.uuid4().hex, [], [], Retriever.retrieve

    def watched(*arguments):
        found[:] = retrieve(*arguments)
        return tuple(found)

    bar = bar_for("balanced", ingest_folder(docs, home).passages)
    with SupportBot(home) as bot, patch.object(Retriever, "retrieve", watched):
        for number, scenario in enumerate(scenarios):
            for turn in filter(lambda turn: "say" in turn, scenario["turns"]):
                bot.ask(turn["say"], f"{number} {turn.get('user')}", turn.get("session", "s"))
                is_weighed = len(found) == 1 and found[0].excerpt and found[0].margin and not found[0].choices
                if is_weighed and turn.get("status") in (["answered"], ["declined"]):
                    text, answerable = bare(found[0].excerpt.text), turn["status"] == ["answered"]
                    holds = all(any(bare(one) in text for one in choices) for choices in turn.get("contains", []))
                    rows.append([*(found[0].evidence[name] for name in SIGNALS), bar, answerable, answerable and holds])
    return np.array(rows, dtype=float)


def cut_down(docs, scenarios, size):
    """Some questions about the other pages become unanswerable ones."""
    singles = [one["turns"][0] for one in scenarios if one["kind"] == "single"]
    kept, folder = {page for page, _ in Counter(one["pages"][0] for one in singles).most_common(size)}, uuid.uuid4().hex
    for page in kept:
        Path(folder, page).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(docs / page, Path(folder, page))
    answerable = [one for one in singles if one["pages"][0] in kept]
    others = [one["turns"][0] for one in scenarios if one["kind"] == "unanswerable"][::3]
    others += [{"say": one["say"], "status": ["declined"]} for one in singles if kept.isdisjoint(one["pages"])][::12]
    return folder, [{"turns": [turn]} for turn in answerable + others]


def sets_of(folder, with_small):
    scenarios, docs = json.loads((folder / "scenarios.json").read_text("utf-8")), folder / "docs"
    sets = {folder.name: play(docs, scenarios)}
    for size in SMALL if with_small and len([*docs.rglob("*.*")]) > LARGE else ():
        sets[f"{folder.name}, {size} pages"] = play(*cut_down(docs, scenarios, size))
    return sets


def fitted_on(groups):
    rows = np.concatenate([rows for sets in groups for rows in sets.values()])
    return LogisticRegression(C=3, max_iter=3000).fit(rows[:, :-3], rows[:, -1])


def score(sets, rule):
    for name, rows in sets.items():
        answered = rule.decision_function(rows[:, :-3]) >= rows[:, -3]
        answerable, is_right = rows[:, -2:].T.astype(bool)
        right, wrong = (answered & is_right)[answerable].mean(), (answered & ~is_right).mean()
        report(name, right=float(right), wrong=float(wrong), declined=float((~answered)[~answerable].mean()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=lambda name: Path(name).resolve(), nargs="+", help="at least two")
    parser.add_argument("--held-out", type=lambda name: Path(name).resolve(), nargs="+", default=[])
    parser.add_argument("--write", action="store_true", help="save the weights in fitted.toml")
    arguments = parser.parse_args()
    with scratch():
        groups = [sets_of(folder, with_small=True) for folder in arguments.folders]
        for sets in groups:
            score(sets, fitted_on(other for other in groups if other is not sets))
        rule = fitted_on(groups)
        for folder in arguments.held_out:
            score(sets_of(folder, with_small=False), rule)
    weights = dict(zip([*SIGNALS, "bias"], np.round([*rule.coef_[0], *rule.intercept_], 2).tolist(), strict=True))
    report("weights", **weights)
    for name, weight in weights.items() if arguments.write else ():
        write(("confidence", name), weight)
