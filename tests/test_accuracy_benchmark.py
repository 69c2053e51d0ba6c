"""`benchmarks/accuracy.py` on simulated series, with the peers that need no other library."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from daybreak import api

SCRIPT = Path(__file__).parents[1] / "benchmarks" / "accuracy.py"


def accuracy(*arguments):
    return subprocess.run([sys.executable, SCRIPT, *arguments], capture_output=True, text=True, check=False)


def figures(output, name):
    return [[float(cell) for cell in row.split()] for row in re.findall(rf"^{name} +(\d.*)$", output, re.MULTILINE)]


def test_an_exported_file_is_scored_as_it_would_be_by_hand(tmp_path):
    random, days = np.random.default_rng(0), pd.date_range("2025-01-01", periods=400)
    wide = pd.DataFrame(
        {name: random.poisson(size * (1 + days.day_of_week / 9)) for name, size in [("a", 90), ("b", 900)]}, days
    )
    rows = wide.rename_axis("Day").reset_index().melt("Day", var_name="Store", value_name="Sales")
    rows.to_csv(tmp_path / "sales.csv", sep=";", index=False, date_format="%d.%m.%Y")
    columns = ["--date", "day", "--value", "sales", "--by", "store"]
    done = accuracy(tmp_path / "sales.csv", *columns, "--origins", "1", "--horizon", "7", "--peers", "z-score")
    assert done.returncode == 0, done.stderr

    ratios = []
    for _, values in wide.items():
        history, actual = values[:-7], values[-7:].to_numpy()
        ours = api.forecast(history, horizon=7)["forecast"].to_numpy()
        ratios.append(np.abs(ours - actual).sum() / np.abs(history[-7:].to_numpy() - actual).sum())
    (error, *_), (alerts, caught, *_) = figures(done.stdout, "daybreak")
    assert error == pytest.approx(np.sqrt(np.prod(ratios)), abs=0.001)
    ((peers_alerts, peers_caught, *_),) = figures(done.stdout, "z-score")
    assert 50 < caught == peers_caught and alerts < peers_alerts


def test_a_series_that_is_too_short_is_refused_in_words(tmp_path):
    (tmp_path / "short.csv").write_text("date,value\n" + "".join(f"2025-01-{day:02},{day}\n" for day in range(1, 17)))
    done = accuracy(tmp_path / "short.csv", "--peers", "")
    assert (done.returncode, "Lower --horizon" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
