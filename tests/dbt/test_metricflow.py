"""Each imported metric against `mf query`, on a project that dbt itself builds."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from daybreak import api
from daybreak.core.segment import NULL
from tests.support.dbt import LAST, NOT_IMPORTED, importing, write_tables

pytestmark = pytest.mark.dbt

HERE = Path(__file__).parent
STORED = json.loads((HERE / "semantic_manifest.json").read_text())
NAMES = [metric["name"] for metric in STORED["metrics"] if metric["name"] not in NOT_IMPORTED]
# The `query` command is called without the `mf` around it, which would ask PyPI for updates each time.
MF_QUERY = """
import json, sys
from dbt_metricflow.cli.cli_configuration import CLIConfiguration
from dbt_metricflow.cli.main import query
configuration = CLIConfiguration()
for arguments in json.loads(sys.argv[1]):
    query.main(arguments, standalone_mode=False, obj=configuration)
"""


def cuts_of(name):
    link = {"visits": "visit__page", "conversion": None}.get(name, "order__country")
    return [("day", None), ("week", None), *([("day", link), ("week", link)] if link else [])]


CASES = [(name, *cut) for name in NAMES for cut in cuts_of(name)]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder, programs = tmp_path_factory.mktemp("dbt") / "shop", Path(os.environ["DBT_VENV"]) / "bin"
    shutil.copytree(HERE / "shop", folder)
    write_tables(folder, prefix="raw_")
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "DO_NOT_TRACK": "1"}
    groups = {(grain, by): ",".join(filter(None, [f"metric_time__{grain}", by])) for _, grain, by in CASES}
    queries = [
        ["--metrics", name, "--group-by", groups[grain, by], "--csv", f"{name}-{grain}-{by}.csv", "--quiet"]
        for name, grain, by in CASES
    ]
    for command in ([programs / "dbt", "run"], [programs / "python", "-c", MF_QUERY, json.dumps(queries)]):
        subprocess.run(command, cwd=folder, env=environment, check=True)
    return importing(folder, "target/semantic_manifest.json")


def test_the_stored_manifest_is_what_dbt_writes(built):
    written = json.loads(built.settings.dbt.manifest.read_text())
    assert [written[key] == STORED[key] for key in ("metrics", "semantic_models")] == [True, True]


@pytest.mark.parametrize(("name", "grain", "link"), CASES)
def test_an_imported_metric_equals_metricflows(built, name, grain, link):
    by = [link.split("__")[1]] if link else []
    theirs = pd.read_csv(
        built.config.file.with_name(f"{name}-{grain}-{link}.csv"), parse_dates=[f"metric_time__{grain}"]
    )
    theirs = theirs.rename(columns={f"metric_time__{grain}": "date", name: "value"} | ({link: by[0]} if link else {}))
    ours = api.show(name, grain=grain, by=by, config=built.config.file, as_of=LAST)
    ours, theirs = (
        table[table["date"] <= pd.Timestamp(LAST)].fillna(dict.fromkeys(by, NULL)).set_index(["date", *by])["value"]
        for table in (ours, theirs)
    )
    theirs = theirs.dropna()
    assert len(theirs) >= 2 and ours[theirs.index].to_dict() == pytest.approx(theirs.to_dict(), rel=1e-9)
    # Where no row matched, MetricFlow has no value and Daybreak counts zero.
    assert not ours.drop(theirs.index).fillna(0).any()
