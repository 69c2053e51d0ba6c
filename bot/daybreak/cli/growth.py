"""`daybreak growth`."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from daybreak.cli import options
from daybreak.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from daybreak.analyses.inputs.users import Users


def _share(text: str) -> float:
    """`20`, `+20` and `20%` all mean a fifth more."""
    try:
        return float(text.removesuffix("%")) / 100
    except ValueError:
        raise typer.BadParameter(f"'{text}' is not a percentage. Write it as +20% or -5%.") from None


def _option(name: str, metavar: str, description: str) -> Any:
    return typer.Option(name, metavar=metavar, help=description, parser=_share if metavar == "PERCENT" else None)


Show = Literal["forecast", "retention", "accounting", "targets"]
_LOG = "A CSV, XLSX or Parquet log of user_id and ts. The default is the config's [activity] or [cohorts]."


def growth(
    log: Annotated[Path | None, typer.Argument(metavar="[LOG]", help=_LOG)] = None,
    show: Annotated[Show | None, typer.Option("--show", help="What to print. The default is the forecast.")] = None,
    horizon: Annotated[int | None, _option("--horizon", "DAYS", "How many days ahead. The default is 28.")] = None,
    model: Annotated[
        str | None, _option("--model", "NAME", "cohort (the default), cohort-ets, or a named model for the total.")
    ] = None,
    plan: Annotated[Path | None, _option("--plan", "FILE", "What if: planned date and new_users.")] = None,
    acquisition_change: Annotated[
        float | None, _option("--acquisition-change", "PERCENT", "What if: new users change by this, such as +20%.")
    ] = None,
    extra_new_users: Annotated[
        float | None, _option("--extra-new-users", "N", "What if: this many more new users a day.")
    ] = None,
    retention_change: Annotated[
        float | None, _option("--retention-change", "PERCENT", "What if: new cohorts' whole curve changes by this.")
    ] = None,
    start: Annotated[date | None, options.day_option("--from", "The first cohort that the changes apply to.")] = None,
    target: Annotated[float | None, _option("--target", "VALUE", "Judge this target, with --deadline.")] = None,
    deadline: Annotated[date | None, options.day_option("--deadline", "The day on which to stand at --target.")] = None,
    since: Annotated[date | None, options.day_option("--since", "Makes --target one for a period from here.")] = None,
    metric: Annotated[str | None, _option("--metric", "NAME", "The metric of --target. The default is dau.")] = None,
    grain: Annotated[
        Literal["day", "week", "month"] | None,
        typer.Option("--grain", help="The period of --show accounting or retention. The default is week."),
    ] = None,
    new_users: Annotated[Path | None, _option("--new-users", "FILE", "Instead of a log: date and new_users.")] = None,
    retention: Annotated[
        Path | None, _option("--retention", "FILE", "Instead of a log: cohort, age, and rate or count.")
    ] = None,
    old_users: Annotated[
        Path | None, _option("--old-users", "FILE", "Instead of a log: the old pool's date, rate and size.")
    ] = None,
    user: Annotated[str | None, _option("--user", "COLUMN", "The log's user ids. The default is `user_id`.")] = None,
    time: Annotated[str | None, _option("--time", "COLUMN", "The log's timestamps. The default is `ts`.")] = None,
    first_seen: Annotated[str | None, _option("--first-seen", "COLUMN", "The log's sign-up times, if any.")] = None,
    by: options.By = None,
    as_of: options.AsOf = None,
    country: options.Country = None,
    timezone: Annotated[str | None, _option("--timezone", "ZONE", "Where a day begins, for a file.")] = None,
    events: Annotated[Path | None, _option("--events", "FILE", "Your own events: name, start and maybe end.")] = None,
    config: options.Config = None,
    date_order: options.DateOrder = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    plot: options.Plot = None,
    format: options.Format = "table",
) -> None:
    """Forecast DAU from its cohorts, try what-ifs, and see what a target would take."""
    from daybreak.analyses import growth as command
    from daybreak.cli import output

    users: Users = {
        "new_users": new_users,
        "retention": retention,
        "old_users": old_users,
        "user": user,
        "time": time,
        "first_seen": first_seen,
        "by": by,
        "as_of": as_of,
        "country": country,
        "timezone": timezone,
        "events": events,
        "config": config,
        "date_order": date_order,
        "decimal": decimal,
        "encoding": encoding,
    }
    changes = _given(
        acquisition_change=acquisition_change, extra_new_users=extra_new_users, retention_change=retention_change
    )
    asked: dict[Show, dict[str, Any]] = {
        "forecast": _given(horizon=horizon, model=model, plan=plan, start=start, plot=plot, **changes),
        "targets": _given(value=target, deadline=deadline, since=since, metric=metric),
        "accounting": _given(grain=grain),
        "retention": _given(grain=grain),
    }
    show = show or ("targets" if asked["targets"] else "forecast")
    for other, given in asked.items():
        if misplaced := [name for name in given if name not in asked[show]]:
            flag = {"value": "target", "start": "from"}.get(misplaced[0], misplaced[0]).replace("_", "-")
            raise InputError(f"--{flag} goes with --show {other}, and this is --show {show}.")
    answers: dict[Show, Callable[..., pd.DataFrame]] = {
        "forecast": command.growth,
        "targets": command.targets,
        "accounting": command.growth_accounting,
        "retention": command.retention_by_cohort,
    }
    table = answers[show](log, **asked[show], **users)
    output.print_table(_for_reading(table, show) if format == "table" else table, format)


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _for_reading(table: "pd.DataFrame", show: Show) -> "pd.DataFrame":
    """On a terminal, a day or a cohort takes one row, and columns with nothing in them go."""
    if show == "forecast":
        dau = table[table["metric"] == "dau"].drop(columns=["metric", "lo_95", "hi_95", "model"])
        others = table[~table["metric"].str.startswith("dau")].groupby("metric", sort=False)["forecast"]
        return dau.rename(columns={"forecast": "dau"}).assign(**{name: values.to_numpy() for name, values in others})
    if show == "retention":
        cells = table["rate"].map("{:.1%}".format, na_action="ignore").fillna("") + table["is_forecast"].map(
            {True: "*", False: ""}
        )
        cohorts = table[table["age"] == table["age"].iloc[0]].drop(columns=["age", "rate", "is_forecast"])
        return cohorts.assign(**{f"day {age}": rates.to_numpy() for age, rates in cells.groupby(table["age"])})
    unused = [name for name in ("is_ceiling", "is_average", "note") if name in table and not table[name].any()]
    return table.drop(columns=unused).dropna(axis=1, how="all") if show == "targets" else table
