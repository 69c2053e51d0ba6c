import pytest

from daybreak.jobs.readiness import ReportsMissing, ready_to_run
from daybreak.project import Project
from tests.support.soak import Soak


def test_a_short_soak_loses_nothing_and_repeats_no_slack_message(tmp_path, postgres_url):
    audit = Soak(tmp_path, postgres_url, periods=6, seed=1).run()
    assert audit.violations == []
    assert audit.counts["Replicas killed"] == 4
    assert sum(name.startswith("Troubles") for name in audit.counts) == 3
    assert any(name.startswith("Faults: stored") for name in audit.counts)


def test_built_in_reports_do_not_run_between_the_return_of_the_files_and_the_reload(tmp_path):
    (tmp_path / "config.toml").write_text('[metrics.orders]\nsql = "select 1"')
    (tmp_path / "reports").mkdir()
    (tmp_path / "reports" / "daily.toml").write_text('period = "day"')
    with ready_to_run(Project.open(tmp_path / "config.toml")):
        pass
    (tmp_path / "reports").rename(tmp_path / "away")
    stale = Project.open(tmp_path / "config.toml")
    (tmp_path / "away").rename(tmp_path / "reports")
    with pytest.raises(ReportsMissing), ready_to_run(stale):
        pass
