import io
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from daybreak import api
from tests.support.cohorts import aggregate, simulate_log
from tests.support.projects import daybreak, write_project

FIGURES = ["forecast", "lo_80", "hi_80", "lo_95", "hi_95"]


@pytest.fixture(scope="module")
def log():
    return simulate_log()


@pytest.fixture(scope="module")
def file(log, tmp_path_factory):
    path = tmp_path_factory.mktemp("growth") / "log.parquet"
    log.to_parquet(path)
    return path


@pytest.fixture(scope="module")
def forecast(log):
    return api.growth(log)


def printed(*arguments):
    result = daybreak("growth", *arguments, "--format", "csv")
    assert result.code == 0, result.err
    return pd.read_csv(io.StringIO(result.out))


def wide(table, column="forecast"):
    return table.pivot(index="date", columns="metric", values=column)


def test_the_worked_example_gives_the_exact_dau(tmp_path):
    """100 new users a day, of whom 50, 25 and then 10 return, and 1,000 old users of whom a fifth are active."""
    days = pd.date_range("2025-01-01", periods=21)
    rates = {1: 0.5, 2: 0.25, 3: 0.1, 4: 0}
    tables = {
        "new-users": pd.DataFrame({"date": days, "new_users": 100}),
        "retention": pd.DataFrame(
            [(day, *cell) for day in days for cell in rates.items()], columns=["cohort", "age", "rate"]
        ),
        "old-users": pd.DataFrame({"date": days, "rate": 0.2, "size": 1000}),
    }
    flags = []
    for name, table in tables.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
        flags += [f"--{name}", tmp_path / f"{name}.csv"]
    (tmp_path / "plan.csv").write_text("date,new_users\n2025-01-23,300\n")

    steady = wide(printed(*flags, "--horizon", 6))
    assert steady[["dau", "dau_new", "dau_retained", "dau_old"]].to_numpy() == pytest.approx(
        np.tile([385, 100, 85, 200], (6, 1))
    )
    planned = printed(*flags, "--horizon", 6, "--plan", tmp_path / "plan.csv")
    assert list(wide(planned)["dau"]) == pytest.approx([385, 585, 485, 435, 405, 385])
    assert list(wide(planned, "baseline")["dau"]) == pytest.approx([385] * 6)
    lifted = wide(printed(*flags, "--horizon", 6, "--retention-change", "+20%", "--from", "2025-01-23"))
    assert list(lifted["dau"]) == pytest.approx([385, 385, 395, 400, 402, 402])


@pytest.mark.parametrize("oldest_age", [91, 1000])
def test_a_log_and_its_three_tables_give_the_same_forecast(log, forecast, oldest_age):
    from_tables = api.growth(**aggregate(log, oldest_age))
    from_log = forecast[~forecast["metric"].isin(["wau", "mau", "stickiness"])]
    assert list(from_tables["metric"]) == list(from_log["metric"])
    assert from_tables[FIGURES].to_numpy() == pytest.approx(from_log[FIGURES].to_numpy(), rel=1e-6, nan_ok=True)


def test_the_parts_add_up_and_the_metrics_agree_with_each_other(forecast):
    days = wide(forecast)
    assert days[["dau_new", "dau_retained", "dau_old"]].sum(axis=1).to_numpy() == pytest.approx(days["dau"])
    assert ((days["dau"] < days["wau"]) & (days["wau"] < days["mau"])).all()
    assert days["stickiness"].to_numpy() == pytest.approx(days["dau"] / days["mau"])
    assert days.filter(like="retention").mean().to_dict() == pytest.approx(
        {f"retention_d{age}": 0.4 * age**-0.5 for age in (1, 7, 30)}, rel=0.1
    )


def test_wau_and_mau_match_the_users_who_then_came(log):
    last = log["ts"].max().normalize()
    days = wide(api.growth(log, as_of=last.date() - timedelta(days=21), horizon=21))
    for name, window in (("wau", 7), ("mau", 30)):
        users = log.loc[log["ts"] >= last - timedelta(days=window - 1), "user_id"].nunique()
        assert days.loc[last, name] == pytest.approx(users, rel=0.05)


def test_in_a_logs_first_month_mau_is_everyone_so_far(log):
    young = log[log["ts"] < "2024-01-21"]
    days = wide(api.growth(young, horizon=10))
    assert days["mau"].to_numpy() == pytest.approx(young["user_id"].nunique() + days["new_users"].cumsum(), rel=0.03)


def test_each_extra_new_user_adds_one_to_wau_and_mau(log):
    table = api.growth(log, extra_new_users=10, horizon=7)
    gain = wide(table) - wide(table, "baseline")
    assert pytest.approx(np.tile(10 * np.arange(1, 8), (2, 1))) == gain[["wau", "mau"]].to_numpy().T


def test_rows_after_as_of_change_nothing(log):
    day = pd.Timestamp("2024-03-15")
    pd.testing.assert_frame_equal(
        api.growth(log, as_of=day.date()), api.growth(log[log["ts"] < day + timedelta(days=1)])
    )


def test_segments_count_dau_where_it_happens_and_cohorts_where_they_began(log):
    web = wide(api.growth(log, by="platform", horizon=7).query("platform == 'web'")).mean()
    last_week = log[log["ts"] > log["ts"].max() - timedelta(days=7)]
    assert web["dau"] == pytest.approx((last_week["platform"] == "web").sum() / 7, rel=0.1)
    assert web["dau_new"] + web["dau_retained"] + web["dau_old"] == pytest.approx(web["dau"])
    assert web["new_users"] == pytest.approx(10, rel=0.2)
    assert web["retention_d1"] == pytest.approx(0.4, rel=0.12)  # returns on the other platform count too


def test_a_plan_for_one_segment_leaves_the_others_alone(log, forecast):
    plan = pd.DataFrame({"date": forecast["date"][:1], "new_users": 500, "platform": "web"})
    table = api.growth(log, by="platform", plan=plan).query("metric == 'dau'")
    gain = (table["forecast"] - table["baseline"]).groupby(table["platform"]).max()
    assert gain.to_dict() == pytest.approx({"app": 0, "web": 490}, abs=3)


@pytest.mark.parametrize("by", [(), ("--by", "platform")])
def test_growth_accounting_adds_up_with_users_who_switch_segments(log, file, by):
    books = printed(file, "--show", "accounting", *by)
    books = books.query("platform == 'web'") if by else books
    assert (books["new"] + books["retained"] + books["resurrected"] == books["active"]).all()
    assert (books["active"].diff() == books["new"] + books["resurrected"] - books["churned"])[1:].all()
    assert books["new"].sum() > 0


@pytest.mark.parametrize("since", [None, "2024-05-01"])
def test_a_targets_answer_fed_back_as_a_plan_hits_it(log, file, tmp_path, since):
    deadline = "2024-06-20"
    status = printed(file, "--target", 520, "--deadline", deadline, *(["--since", since] if since else [])).iloc[0]
    assert status["chance"] < 0.5
    plan = wide(printed(file, "--horizon", 60))["new_users"] + status["extra_new_users"]
    plan.to_csv(tmp_path / "plan.csv")
    past = log.groupby(log["ts"].dt.strftime("%Y-%m-%d")).size()
    for lever in (["--plan", tmp_path / "plan.csv"], ["--retention-change", 100 * status["retention_lift"]]):
        days = pd.concat([past, wide(printed(file, "--horizon", 60, *lever))["dau"]])
        assert days[since or "2024-06-14" : deadline].mean() == pytest.approx(520, rel=1e-6)


def test_the_configured_log_gives_the_files_forecast_and_its_targets(file, forecast, tmp_path):
    config = f'[activity]\nfile = "{file}"\nby = ["platform"]\n'
    config += '[[targets]]\nmetric = "dau"\nvalue = 300\nby = 2024-05-20\nsegment = { platform = "web" }'
    flags = ["--config", write_project(tmp_path, config).config.file, "--as-of", "2024-05-09"]
    assert printed(*flags)[FIGURES].to_numpy() == pytest.approx(forecast[FIGURES].to_numpy(), nan_ok=True)
    web = wide(printed(*flags, "--by", "platform").query("platform == 'web'"))
    assert printed(*flags, "--show", "targets").loc[0, "expected"] == pytest.approx(
        web.loc["2024-05-14":"2024-05-20", "dau"].mean()
    )


def test_null_users_and_future_events_are_left_out_with_a_note(log, forecast, caplog):
    strays = pd.DataFrame(
        {"user_id": [None, None, 1], "ts": pd.to_datetime(["2024-02-01", "2024-02-02", "2099-01-01"])}
    )
    pd.testing.assert_frame_equal(api.growth(pd.concat([log, strays]).astype({"user_id": "Int64"})), forecast)
    assert "2 events have no user id" in caplog.text
    assert "in the future" in caplog.text


def test_a_log_that_starts_among_long_standing_users_says_so(log, caplog):
    days = pd.date_range(log["ts"].min(), log["ts"].max())
    regulars = pd.DataFrame([(-user, day) for user in range(1, 100) for day in days], columns=["user_id", "ts"])
    api.growth(pd.concat([log, regulars]))
    assert "before 2024-01-29 return more than later ones, so they may not have been new" in caplog.text


def test_users_who_are_not_active_on_their_sign_up_day_are_new_but_not_in_dau(log):
    signed_up = log.assign(
        joined=log.groupby("user_id")["ts"].transform("min") - pd.to_timedelta(log["user_id"] % 2, unit="D")
    )
    days = wide(api.growth(signed_up, first_seen="joined", as_of="2024-05-01")).mean()
    assert days["dau_new"] / days["new_users"] == pytest.approx(0.5, abs=0.05)


def test_the_textbook_method_answers_a_plan_under_its_own_name(log):
    table = api.growth(log, as_of="2024-01-24", model="cohort-ets", extra_new_users=100, horizon=3)
    assert set(table["model"]) == {"cohort-ets"}
    assert list(wide(table)["dau"] - wide(table, "baseline")["dau"]) == pytest.approx([100, 140, 168], rel=0.15)


def test_backtest_ranks_both_cohort_models(file):
    board = api.backtest(file, models="cohort,cohort-ets", horizon=7, folds=1, as_of="2024-02-05")
    assert set(board["model"]) >= {"cohort", "cohort-ets"}


def test_the_plot_holds_the_three_pictures(file, tmp_path):
    assert daybreak("growth", file, "--plot", tmp_path / "growth.svg").code == 0
    drawn = (tmp_path / "growth.svg").read_text()
    assert all(title in drawn for title in ("Retention by cohort", "Retention curves", "Yet to join"))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--horizon", 5000], "limits.max_horizon"),
        (["--model", "cohort_ets"], "Did you mean 'cohort-ets'"),
        (["--acquisition-change", "-150%"], "from -100%"),
        (["--target", 5], "--deadline"),
        (["--show", "accounting", "--extra-new-users", 5], "--extra-new-users goes with --show forecast"),
        (["--as-of", "2024-01-05"], "needs 14 days"),
        (["--new-users", "new.csv"], "not both"),
    ],
)
def test_bad_usage_names_its_cause(file, flags, cause):
    result = daybreak("growth", file, *flags)
    assert (result.code, result.out) == (2, "")
    assert cause in result.err


def test_a_negative_plan_is_refused_with_its_row(file, tmp_path):
    (tmp_path / "plan.csv").write_text("date,new_users\n2024-05-10,5\n2024-05-11,-5\n")
    assert "plan.csv, row 3: new_users is -5" in daybreak("growth", file, "--plan", tmp_path / "plan.csv").err
