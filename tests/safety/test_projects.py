"""A state and an output folder serve one project, through its moves, renames, edits and replicas."""

import gzip
import shutil
import socket
from pathlib import Path

import pytest

from daybreak.core.errors import ConfigError
from daybreak.dataset.snapshot import stored_snapshot
from daybreak.jobs.run import run_report
from daybreak.project import Project
from tests.support.projects import daybreak, write_project
from tests.support.shops import DAY, METRIC, write_orders
from tests.support.slack import CHANNEL, OTHER_CHANNEL

pytestmark = pytest.mark.usefixtures("clock", "cheap_pdf")
VISITS = METRIC.replace("metrics.orders", "metrics.visits")


@pytest.fixture
def make(tmp_path, slack):
    """Projects that share one output folder, unless `top` says otherwise."""

    def make(folder, name="Acme", metric=METRIC, channel=CHANNEL, top=f'output = "{tmp_path}/shared"', outages=()):
        config = f'name = "{name}"\n{top}\n{metric}{slack.config}'
        project = write_project(tmp_path / folder, config, daily=f'slack = ["{channel}"]')
        write_orders(tmp_path / folder, outages=outages)
        return project

    return make


def outcome(project):
    return run_report(Project.open(project.config.file), "daily", patient=False).status


@pytest.mark.parametrize("host", ["this", "another"])
@pytest.mark.parametrize("change", [{"name": "Bolt"}, {"metric": VISITS}, {"channel": OTHER_CHANNEL}])
def test_another_project_is_refused_by_name(make, slack, monkeypatch, change, host):
    first = make("a")
    assert outcome(first) == "done"
    if host == "another":
        monkeypatch.setattr(socket, "gethostname", lambda: "elsewhere")
    second = make("b", **change)
    with pytest.raises(ConfigError, match=rf"belongs to the project 'Acme' \({first.config.file} on "):
        outcome(second)
    with pytest.raises(ConfigError, match="belongs to"):
        stored_snapshot(second)
    assert daybreak("check", "--config", second.config.file).code and len(slack.messages) == 1


def test_two_projects_that_differ_only_in_their_data_are_told_apart(make):
    outcome(make("a", name="Daybreak"))
    with pytest.raises(ConfigError, match="in its sources"):
        outcome(make("b", name="Daybreak", outages=[DAY]))


def test_a_shared_database_is_guarded_and_so_is_a_shared_cache(make, tmp_path, postgres_url):
    state = f'state.url = "{postgres_url}"'
    outcome(make("a", top=state))
    with pytest.raises(ConfigError, match="The state database belongs to the project 'Acme'"):
        outcome(make("b", name="Bolt", top=state))
    with pytest.raises(ConfigError, match=r"The output folder .* belongs to the project 'Acme'"):
        outcome(make("c", name="Bolt", top=f'output = "{tmp_path}/a/.daybreak"'))


@pytest.mark.parametrize("top", ["", "output = '../shared'"])
def test_a_project_keeps_its_state_when_it_is_renamed_moved_or_both(make, tmp_path, top):
    assert outcome(make("a", top=top)) == "done"
    assert outcome(make("a", name="Bolt", top=top)) == "repeat"
    shutil.move(tmp_path / "a", tmp_path / "b")
    assert outcome(make("b", name="Cask", metric=METRIC + VISITS, top=top)) == "repeat"


def test_a_copy_that_takes_its_state_along_is_its_own(make, tmp_path):
    original = make("a", top="")
    outcome(original)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert (outcome(make("b", name="Staging", top="")), outcome(original)) == ("repeat", "repeat")


def test_a_replica_shares_the_state_until_it_is_edited_into_another_project(make, monkeypatch):
    original = make("a")
    assert (outcome(original), outcome(make("b"))) == ("done", "repeat")
    with pytest.raises(ConfigError, match="in its name"):
        outcome(make("b", name="Bolt"))
    assert outcome(original) == "repeat"
    monkeypatch.setattr(socket, "gethostname", lambda: "elsewhere")
    assert outcome(make("c", metric=METRIC + VISITS)) == "repeat", "an edit reaches replicas one at a time"


def test_a_new_container_may_have_a_new_name_but_may_not_be_another_project(make, monkeypatch):
    outcome(make("a"))
    monkeypatch.setattr(socket, "gethostname", lambda: "second")
    assert outcome(make("a", name="Bolt")) == "repeat"
    monkeypatch.setattr(socket, "gethostname", lambda: "third")
    with pytest.raises(ConfigError, match="sources and recipients"):
        outcome(make("a", name="Bolt", metric=VISITS, channel=OTHER_CHANNEL))


def test_the_refusal_says_how_to_overrule_it(make, tmp_path):
    outcome(make("a"))
    with pytest.raises(ConfigError) as refusal:
        outcome(make("b", name="Bolt"))
    key = str(refusal.value).partition("set ")[2].removesuffix(" in [state].")
    assert outcome(make("b", name="Bolt", top=f'output = "{tmp_path}/shared"\nstate.{key}')) == "repeat"


def test_a_released_state_is_not_adopted_by_a_project_that_it_has_never_served(make):
    stranger = make("a", metric=METRIC.replace("metrics.orders", "metrics.rides"), channel=OTHER_CHANNEL)
    released = Path(__file__).parents[1] / "released" / "state.sqlite.gz"
    (stranger.folder() / "state.sqlite").write_bytes(gzip.decompress(released.read_bytes()))
    with pytest.raises(ConfigError, match="belongs to another project"):
        outcome(stranger)
    assert outcome(make("b")) == "repeat"
