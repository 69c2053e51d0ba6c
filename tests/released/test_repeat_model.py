"""`repeat.skops` was saved by the release bb5b658, with the call below and `model="logistic"`, `save=` for `load=`."""

from pathlib import Path

import pytest

from daybreak.api import repeat
from tests.support.buyers import day, simulate_market


def test_a_released_model_loads_and_gives_the_same_scores(monkeypatch):
    monkeypatch.setattr("sklearn.__version__", "1.9.1")  # the version that saved it; any other is refused
    log, users = simulate_market(users=700)
    file = Path(__file__).with_name("repeat.skops")
    scores = repeat(log, users=users, by="country", as_of=day(154), window=45, load=file).scores
    assert len(scores) == 355
    quartiles = scores["probability"].quantile([0, 0.25, 0.5, 0.75, 1]).tolist()
    assert quartiles == pytest.approx([0.03591, 0.09745, 0.16259, 0.34575, 0.94609], abs=1e-4)
