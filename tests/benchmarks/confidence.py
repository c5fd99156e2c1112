"""Fit the model of whether a section answers, and score each set with the model fitted on the others.

Usage: python -m tests.benchmarks.confidence [--folder DIR] [--write]

It plays the help centres whose use is "fitting", and each again with only ten pages, so that the model holds for
small folders too. help_centres.py describes them, and the figures.
"""

import argparse
import json
import shutil
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import LogisticRegression

from bot.retrieval.indexed import IndexRetriever
from knowledge.base.fitted import FITTED
from tests.benchmarks import report
from tests.benchmarks.fit import write
from tests.benchmarks.help_centres import FOLDER, fetch, names, play

SMALL = 10  # pages
SIGNALS = [name for name in FITTED["confidence"] if name != "bias"]


def rows_of(folder):
    """Return, for each turn that asks one thing, its signals, whether it is answerable, and whether that was shown."""
    rows, results, retrieve = [], [], IndexRetriever.retrieve

    def watched(*arguments):
        results.append(retrieve(*arguments))
        return results[-1]

    with patch.object(IndexRetriever, "retrieve", watched):
        for _, _, verdicts in play(folder):
            if len(results) == 1 and results[0].signals and "talk" not in verdicts:
                rows.append(
                    [*(results[0].signals[name] for name in SIGNALS), "shown" in verdicts, verdicts.get("shown", False)]
                )
            results.clear()
    return np.array(rows, dtype=float)


def cut_down(folder):
    """Return a copy of the set with only its most asked pages. Some questions on the others become unanswerable."""
    small, scenarios = (
        folder.with_name(f"{folder.name}-small"),
        json.loads((folder / "scenarios.json").read_text("utf-8")),
    )
    turns = [
        scenario["turns"][0]
        for scenario in scenarios
        if "contains" in scenario["turns"][0] or scenario["turns"][0]["status"] == ["declined"]
    ]
    kept = {page for page, _ in Counter(turn["pages"][0] for turn in turns if turn.get("pages")).most_common(SMALL)}
    for page in kept:
        (small / "docs" / page).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(folder / "docs" / page, small / "docs" / page)
    others = [{"say": turn["say"], "status": ["declined"]} for turn in turns if kept.isdisjoint(turn.get("pages", []))]
    turns = [turn for turn in turns if turn.get("pages") and turn["pages"][0] in kept] + others[::5]
    (small / "scenarios.json").write_text(json.dumps([{"turns": [turn]} for turn in turns]), "utf-8")
    return small


def fitted_on(sets):
    rows = np.concatenate(list(sets))
    return LogisticRegression(C=3, max_iter=3000).fit(rows[:, :-2], rows[:, -1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--folder", type=Path, default=FOLDER, help="where the pages and their indexes are kept")
    parser.add_argument("--write", action="store_true", help="save the weights in fitted.toml")
    arguments = parser.parse_args()
    folders = [fetch(name, arguments.folder) for name in names("fitting")]
    sets = {folder.name: rows_of(folder) for folder in [*folders, *map(cut_down, folders)]}
    for name, rows in sets.items():
        model = fitted_on(
            others for other, others in sets.items() if other.removesuffix("-small") != name.removesuffix("-small")
        )
        is_sure = model.decision_function(rows[:, :-2]) >= FITTED["thresholds"]["answer"]["balanced"]
        is_answerable, is_shown = rows[:, -2:].T.astype(bool)
        right, wrong = (is_sure & is_shown)[is_answerable].mean(), (is_sure & ~is_shown).mean()
        report(name, right=float(right), wrong=float(wrong), declined=float((~is_sure)[~is_answerable].mean()))
    model = fitted_on(sets.values())
    weights = dict(zip([*SIGNALS, "bias"], np.round([*model.coef_[0], *model.intercept_], 2).tolist(), strict=True))
    report("weights", **weights)
    for name, weight in weights.items() if arguments.write else ():
        write(("confidence", name), weight)
