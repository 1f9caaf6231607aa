import subprocess
from pathlib import Path

import pandas as pd

import benchbox
from benchbox import Dataset
from tests.workbench import create_plays

PLUGIN = """import benchbox, powers
benchbox_signals = benchbox.hookimpl(lambda: {"mine": lambda h: h.sum(1) ** powers.POWER})
"""
SUITE = """plugins = "mine.py"
dataset = { name = "simulated", users = 50, events = 3000 }
signal = "mine"
recommender = "most-popular"
metrics = "ndcg"
figure = []
"""


def test_recommendations_have_scores_hit_flags_and_names(run):
    log = create_plays(
        *[(u, i, "x", 1) for u, i in ["ua", "va", "vb", "wb", "wc"]], ("u", "c", "x", 9)
    )

    def read_log(directory):
        names = pd.DataFrame({"item": [*"bcz"], "name": ["Bee", "Sea", "Unplayed"]})
        return Dataset(
            events=lambda: [log], columns=list(log), files=[], tables={"names": lambda item: names}
        )

    results = run(dataset=read_log, protocol={"split": "time-span"})
    rows = results.lists.merge(results.item_names).query("user == 'u'")
    assert rows[["name", "score", "hit"]].to_numpy().tolist() == [
        ["Bee", 2, False],
        ["Sea", 1, True],
    ]
    assert results.item_names["item"].tolist() == ["b", "c"]


def test_histories_hold_each_validation_score(run):
    def fit_twice(training):
        model = benchbox.Factors(
            training.weights[:, :2].toarray(), training.weights[:2].T.toarray()
        )
        training.validate(model)
        training.validate(model, 20)
        return model

    histories = run(recommender=fit_twice, protocol={"validation": 0.2}).histories
    assert histories["step"].tolist() == [1, 2]
    assert histories["value"].between(0, 1).all()


def test_a_run_records_its_commit_and_the_source_of_its_local_plugins():
    files = {"mine.py": PLUGIN, "powers.py": "POWER = 2\n", "s.toml": SUITE}
    for name, text in files.items():
        Path(name).write_text(text)

    def run_git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        return subprocess.check_output(["git", *identity, *arguments], text=True).strip()

    for arguments in ["init", "-q"], ["add", *files], ["commit", "-qm", "Add a suite"]:
        run_git(*arguments)
    results = benchbox.run("s.toml")
    assert results.record.environment.commit == run_git("rev-parse", "HEAD")
    assert {path.name: path.read_text() for path in (results.folder / "sources").iterdir()} == files
