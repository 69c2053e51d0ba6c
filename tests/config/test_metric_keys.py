import pytest

from daybreak.catalog.metrics import metrics_of
from daybreak.core.errors import ConfigError
from tests.support.projects import write_project

LOG = '[activity]\ntable = "events"\nevent = "name"\n'
X = LOG + "[metrics.x]\n"


@pytest.mark.parametrize(
    ("config", "key", "fix"),
    [
        (X + 'formula = "dua / 2"', "metrics.x.formula", "Did you mean 'dau'?"),
        (X + 'formula = "y + 1"\n[metrics.y]\nformula = "x / dau"', "metrics.x.formula", "x needs y needs x"),
        (X + 'formula = "x * 2"', "metrics.x.formula", "Name only other metrics"),
        (X + 'formula = "dau / retention_w1"', "metrics.x.formula", "Give its inputs the same grain"),
        (X + 'formula = "dau ** 2"', "metrics.x.formula", "Use only metrics, numbers"),
        (X + 'formula = "max(dau)"', "metrics.x.formula", "'(' stands where"),
        (X + 'formula = "(dau + 1"', "metrics.x.formula", "Add )"),
        (X + 'formula = "dau /"', "metrics.x.formula", "ends too soon"),
        (X + 'formula = "1 + 2"', "metrics.x.formula", "names no metric"),
        (X + f'formula = "{"(" * 5000}dau"', "metrics.x.formula", "a metric of its own"),
        (X + 'formula = "dau"\nby = ["country"]', "metrics.x", "by does not go with formula"),
        (X + 'event = "buy"\nsql = "select 1"', "metrics.x", "exactly one of"),
        (X + 'event = "buy"\nby = ["country"]', "metrics.x", "belongs under [activity]"),
        (X + 'event = "buy"\nper = "n"', "metrics.x", "with a formula"),
        (X + 'event = "buy"\nkind = "level"', "metrics.x", "kind follows"),
        (X + 'value = "amount"\ndistinct = "user_id"', "metrics.x", "at most one of"),
        (X + "event = []", "metrics.x.event", "a list of names"),
        (X + 'label = "X"', "metrics.x", "exactly one of"),
        ('[metrics.x]\nevent = "buy"', "metrics.x", "Add [activity]"),
        ('[activity]\ntable = "events"\n[funnels.f]\nsteps = ["a", "b"]', "funnels.f", 'Add event = "COLUMN"'),
        (LOG + '[funnels.f]\nsteps = ["a"]', "funnels.f.steps", "from 2 to"),
        (LOG + '[funnels.f]\nsteps = ["a", "b"]\n[metrics.f_b]\nevent = "b"', "metrics.f_b", "Choose another name"),
        (LOG + 'retention = ["week1"]', "activity.retention[1]", "such as w1"),
    ],
    ids=lambda value: value[-30:],
)
def test_an_error_names_the_key_and_the_fix(tmp_path, config, key, fix):
    with pytest.raises(ConfigError) as error:
        write_project(tmp_path, config)
    assert f"config.toml: {key}: " in str(error.value)
    assert fix in str(error.value)


def test_a_definition_changes_with_what_decides_the_values_and_nothing_else(tmp_path):
    def definitions(config):
        return {name: each.definition for name, each in metrics_of(write_project(tmp_path, config).settings).items()}

    config = X + 'event = "buy"\n[metrics.y]\nformula = "x / dau"\n[funnels.f]\nsteps = ["a", "b", "buy"]'
    before, after = definitions(config), definitions(config.replace("buy", "Buy"))

    assert {name for name in before if before[name] != after[name]} == {"x", "y", "f", "f_buy"}
    assert before["dau"] == before["retention_d7"] == definitions('[activity]\ntable = "events"')["dau"]


def test_a_users_metric_keeps_a_name_that_the_log_would_use_by_default(tmp_path):
    settings = write_project(tmp_path, f'{LOG}[metrics.retention_w1]\nsql = "select 1"').settings
    assert settings.metric_names.count("retention_w1") == 1
    assert metrics_of(settings)["retention_w1"].retention is None
