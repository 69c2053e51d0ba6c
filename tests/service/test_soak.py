from tests.support.soak import Soak


def test_a_short_soak_loses_nothing_and_repeats_no_slack_message(tmp_path, postgres_url):
    audit = Soak(tmp_path, postgres_url, periods=6, seed=1).run()
    assert audit.violations == []
    assert audit.counts["Replicas killed"] == 4
    assert sum(name.startswith("Troubles") for name in audit.counts) == 3
    assert any(name.startswith("Faults: stored") for name in audit.counts)
