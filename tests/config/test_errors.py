import pytest

from daybreak.core.errors import ConfigError
from daybreak.core.secrets import redact
from daybreak.project import Project
from tests.support.projects import write_project

METRIC = '\n[metrics.sales]\nfile = "sales.csv"\nby = ["country"]\n'


@pytest.mark.parametrize(
    ("config", "key", "fix"),
    [
        ('timzone = "UTC"' + METRIC, "timzone", "Did you mean 'timezone'?"),
        (METRIC + "lag_day = 1", "metrics.sales.lag_day", "Did you mean 'lag_days'?"),
        (METRIC + '[[events]]\nname = "TV"\nstart = 2027-01-02\nends = 1', "events[1].ends", "Did you mean 'end'?"),
        ('timezone = "America/NewYork"' + METRIC, "timezone", "America/New_York"),
        ('country = "Narnia"' + METRIC, "country", "ISO code"),
        ('country = ""' + METRIC, "country", "ISO code"),
        (METRIC + '[warehouse]\nurl = "${NO_SUCH_VARIABLE}"', "warehouse.url", "NO_SUCH_VARIABLE is not set"),
        (METRIC + 'sql = "select 1"', "metrics.sales", "exactly one of sql, sql_file, file"),
        ('[metrics.sales]\nfile = "s.csv"\nby = "country"', "metrics.sales.by", "this is a list"),
        ('[metrics."My Sales"]\nfile = "s.csv"', "metrics.My Sales", "lower-case letters"),
        (METRIC + '[[targets]]\nmetric = "sale"\nvalue = 1\nby = 2027-03-01', "targets[1].metric", "'sales'"),
        (METRIC + '[owner]\nemail = ["a@example.com"]', "owner.email", "Add [email]"),
        (METRIC + '[email]\nhost = "localhost"', "email.sender", "required"),
        (METRIC + '[service]\nheartbeat_url = "https://me:hush@example.com/"', "service.heartbeat_url", "no user:"),
        ('reports = "nowhere"' + METRIC, "reports", "Create it"),
    ],
)
def test_a_config_error_names_the_file_the_key_and_the_fix(tmp_path, config, key, fix):
    with pytest.raises(ConfigError) as error:
        write_project(tmp_path, config)
    assert f"{tmp_path / 'config.toml'}: {key}: " in str(error.value)
    assert fix in str(error.value)


@pytest.mark.parametrize(
    ("report", "key", "fix"),
    [
        ('schedule = "8am"', "schedule", "five cron fields"),
        ('schedule = "0 8 30 2 *"', "schedule", "five cron fields"),
        ('schedule = "0 8 */31 2 1#2"', "schedule", "it never fires"),
        ('slack = ["#general"]', "slack[1]", "channel's id"),
        ('email = ["a@example.com\\nBcc: b@example.com"]', "email[1]", "not one e-mail address"),
        ('metrics = ["sails"]', "metrics", "Did you mean 'sales'?"),
        ('segment = { county = "US" }', "segment", "Did you mean 'country'?"),
    ],
)
def test_a_report_error_names_the_report_file(tmp_path, report, key, fix):
    with pytest.raises(ConfigError) as error:
        write_project(tmp_path, METRIC, daily=report)
    assert f"daily.toml: {key}: " in str(error.value)
    assert fix in str(error.value)


def test_paths_resolve_against_the_config_file(tmp_path):
    settings = write_project(tmp_path, METRIC).settings
    assert settings.metrics["sales"].file == tmp_path / "sales.csv"
    assert settings.output == tmp_path / ".daybreak"


def test_a_config_saved_by_notepad_reads_the_same(tmp_path):
    text = 'name = "Café"' + METRIC
    clean = write_project(tmp_path, text).settings
    (tmp_path / "config.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert Project.open(tmp_path / "config.toml").settings == clean


def test_a_project_without_a_reports_folder_gets_the_built_in_reports(tmp_path):
    (tmp_path / "config.toml").write_text(METRIC)
    reports = Project.open(tmp_path / "config.toml").config.reports
    assert {name: report.period for name, report in reports.items()} == {
        "daily": "day",
        "weekly": "week",
        "monthly": "month",
    }


def test_secrets_are_hidden_in_settings_and_in_any_text(tmp_path, monkeypatch):
    monkeypatch.setenv("URL", "postgresql://reader:hunter%40two@localhost/db")
    monkeypatch.setenv("TOKEN", "xoxb-very-secret")
    config = METRIC + '[warehouse]\nurl = "${URL}"\n[slack]\nbot_token = "${TOKEN}"'
    settings = write_project(tmp_path, config).settings
    assert "hunter" not in repr(settings)
    assert "xoxb" not in repr(settings)
    assert redact("password hunter@two and xoxb-very-secret refused") == "password *** and ${TOKEN} refused"


def test_a_secret_under_the_wrong_key_is_not_echoed(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "xoxb-misplaced")
    with pytest.raises(ConfigError) as error:
        write_project(tmp_path, METRIC + '[slack]\ntoken = "${TOKEN}"\nport = "${TOKEN}"')
    assert "xoxb-misplaced" not in str(error.value)


@pytest.mark.filterwarnings("error")
def test_a_country_whose_holidays_are_known_only_for_some_years_loads_without_a_warning(tmp_path):
    assert write_project(tmp_path, 'country = "in"' + METRIC).settings.country == "IN"


@pytest.mark.parametrize(
    ("line", "cause"),
    [("name = “Acme”", "left double quotation mark"), ('name =\N{NO-BREAK SPACE}"Acme"', "no-break space")],
)
def test_a_pasted_look_alike_is_named(tmp_path, line, cause):
    with pytest.raises(ConfigError, match=f"line 2.*{cause}"):
        write_project(tmp_path, f"# Pasted\n{line}{METRIC}")
