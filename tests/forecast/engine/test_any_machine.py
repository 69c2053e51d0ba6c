import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import daybreak
from daybreak.forecast.engine import MIN_HISTORY, forecast
from tests.support.series import panel, usual
from tests.support.sweep import ordered_bands, sweep


@pytest.fixture(scope="module")
def replays():
    return dict(sweep())


def test_every_forecast_of_the_sweep_is_finite_and_its_bands_are_in_order(replays):
    assert sum(len(result.panel.segments) for result in replays.values()) > 3000
    for name, result in replays.items():
        seen = np.isfinite(result.panel.values).cumsum(axis=1)
        ready = np.pad(np.pad(seen, ((0, 0), (1, 0))), ((0, 0), (0, 69)), "edge") >= MIN_HISTORY[result.panel.grain]
        bands = ordered_bands(result)
        assert not result.past.failed | result.ahead.failed, name
        assert_array_equal(np.isfinite(bands).all(axis=0), ready, name)
        assert (np.diff(bands[:, ready], axis=0) >= 0).all(), name
        judged = ready[:, :-70] & np.isfinite(result.panel.values)
        assert np.isfinite(result.errors[judged]).all(), name


@pytest.mark.skipif("OTHER_BUILD" not in os.environ, reason="run by `make test-generic-cpu`")
def test_a_build_for_another_processor_agrees(replays):
    other = np.load(os.environ["OTHER_BUILD"])
    for name, result in replays.items():
        size = np.nan_to_num(np.abs(result.panel.values)).mean(axis=1, keepdims=True).clip(min=1e-300)
        assert_allclose(ordered_bands(result) / size, other[name] / size, rtol=1e-6, atol=1e-9, err_msg=name)


@pytest.mark.parametrize("factor", [1e-30, 1e-9, 1e9])
def test_the_unit_of_a_signed_metric_does_not_matter(factor):
    values = usual(200, 100) - 100 + np.random.default_rng(0).normal(0, 3, (5, 200))
    scaled = np.array(forecast(panel(values * factor), 14).arrays) / factor
    assert_allclose(scaled, forecast(panel(values), 14).arrays, atol=1e-6)


def test_a_cached_kernel_does_not_outlive_a_tuned_number(tmp_path):
    package = shutil.copytree(Path(daybreak.__file__).parent, tmp_path / "daybreak", ignore=lambda *_: ["__pycache__"])
    (package / "forecast/probe.py").write_text(
        "from daybreak.forecast import tuning\nfrom daybreak.forecast.engine.compiled import kernel\n"
        "@kernel\ndef limit():\n    return tuning.OUTLIER\n"
    )
    call = [sys.executable, "-c", "from daybreak.forecast.probe import limit; print(limit())"]
    for value in (3.0, 4.0):
        with (package / "forecast/tuning.py").open("a") as file:
            file.write(f"OUTLIER = {value}\n")
        assert float(subprocess.check_output(call, cwd=tmp_path)) == value


def test_the_first_forecast_says_that_it_compiles_and_its_helper_compiles_the_same_kernels(tmp_path):
    code = (
        "import threading; from daybreak.forecast.models import load_model; load_model('default')\n"
        "for thread in set(threading.enumerate()) - {threading.current_thread()}: thread.join()"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True)
        for _ in range(2)
    )
    assert first.stderr.count("Compiling the forecaster") == 1 and not second.stderr
    # A kernel that the helper had called with other types would have a second entry.
    for index in tmp_path.rglob("*.nbi"):
        with index.open("rb") as file:
            _, (_, entries) = pickle.load(file), pickle.load(file)
        assert len(entries) == 1, index.name
    assert list(tmp_path.rglob("*track_bands*.nbi"))


@pytest.mark.parametrize("gap", [0, 3, 40])
def test_a_near_date_has_one_band_however_far_the_forecast_goes(gap):
    values = usual(300, 100) * np.random.default_rng(1).lognormal(0, 0.1, (3, 300))
    values[0, 300 - gap :] = values[1, 200 : 200 + gap] = np.nan
    near, far = (np.array(forecast(panel(values), horizon).arrays)[..., :14] for horizon in (14, 90))
    assert_allclose(near, far, rtol=1e-9)
