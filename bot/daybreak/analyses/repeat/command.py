"""`repeat`, for the command line and Python."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import date, timedelta
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from pydantic import ValidationError

from daybreak.analyses.inputs import settings_for
from daybreak.analyses.inputs.options import names_in
from daybreak.analyses.repeat.log import open_buyer_log
from daybreak.analyses.repeat.scoring import Scoring, score
from daybreak.config.load import reason_of
from daybreak.config.repeat import RepeatSettings
from daybreak.config.settings import Settings
from daybreak.config.sources import LogSource
from daybreak.core.errors import InputError
from daybreak.core.files import write_file
from daybreak.core.period import local_time, read_day
from daybreak.project import now
from daybreak.render.model_card import save_card
from daybreak.render.spreadsheet import to_csv
from daybreak.repeat.model import dump_model, load_model
from daybreak.warehouse.files import column_names
from daybreak.warehouse.files.layout import key
from daybreak.warehouse.zones import date_of

Table: TypeAlias = Path | str | pd.DataFrame
_MOST_ATTRIBUTES = 10


def repeat(
    data: Table | None = None,
    *,
    as_of: date | str | None = None,
    window: int | None = None,
    new_days: int | None = None,
    by: str | Sequence[str] = (),
    users: Table | None = None,
    columns: Mapping[str, str] | None = None,
    buy: str | Sequence[str] = (),
    model: str | None = None,
    out: Path | str | None = None,
    card: Path | str | None = None,
    save: Path | str | None = None,
    load: Path | str | None = None,
    config: Path | str | None = None,
    **spelling: str | None,
) -> Scoring:
    """The chance that each recent first-time buyer buys again in the `window` days after `as_of`.

    `data` is a log with `user_id` and `ts`. Without it, the config's `[repeat]` or `[activity]` is read. `users` is a
    table of `user_id` and attributes. `out`, `card` and `save` name files for the scores, the model card and the model.
    `load` scores with a saved model and trains nothing. `spelling` is `date_order`, `decimal`, `sheet` or `encoding`.
    """
    if load and (card or save or model):
        raise InputError("--load trains nothing, so it does not go with --card, --save or --model.")
    if out and Path(out).suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"--out: {out} must end in .csv or .parquet.")
    settings = settings_for(config or ("config.toml" if data is None else None))
    loaded = load_model(Path(load)) if load else None
    if loaded and window not in (None, loaded.task.window_days):
        raise InputError(f"{load} was trained for a window of {loaded.task.window_days} days. Leave out --window.")
    keys = _log_keys(data, users, settings)
    if loaded:
        keys |= {"by": loaded.schema.segments, **asdict(loaded.task)}
    given = {"window_days": window, "new_days": new_days, "model": model, "columns": columns, "by": names_in(by)}
    if buy:
        keys["actions"] = keys.get("actions", {}) | {"buy": names_in(buy)}
    source = _checked(keys | {name: value for name, value in (given | spelling).items() if value not in (None, ())})

    day = read_day(as_of, "as_of") if as_of else None
    last = day or local_time(now(), settings.timezone).date() - timedelta(days=1)
    frames = (table if isinstance(table, pd.DataFrame) else None for table in (data, users))
    with open_buyer_log(source, settings, last, *frames) as log:
        scoring = score(log, source, day or date_of(log.end - 1), loaded)
    if out:
        is_csv = Path(out).suffix.lower() == ".csv"
        write_file(Path(out), to_csv(scoring.scores).encode() if is_csv else scoring.scores.to_parquet(index=False))
    if card and scoring.card:
        save_card(scoring.card, scoring.model, settings.name, Path(card), settings.style)
    if save:
        write_file(Path(save), dump_model(scoring.model))
    return scoring


def _log_keys(data: Table | None, users: Table | None, settings: Settings) -> dict[str, Any]:
    """The tables that were given, or else the configured log, as the keys of `[repeat]`."""
    if data is not None:
        keys = _located(data)
    elif settings.repeat:
        keys = dict(settings.repeat)
    elif settings.activity:
        keys = {name: getattr(settings.activity, name) for name in LogSource.model_fields}
    else:
        raise InputError("There is no log to read. Name a file, or add [repeat] to the config.")
    if users is not None:
        header = column_names(users if isinstance(users, pd.DataFrame) else Path(users), ["user_id"])
        attributes = tuple(name for name in header if name and key(name) != key("user_id"))
        if not 0 < len(attributes) <= _MOST_ATTRIBUTES:
            raise InputError(f"The users need user_id and 1 to {_MOST_ATTRIBUTES} attributes, not {len(attributes)}.")
        keys["users"] = _located(users) | {"by": attributes}
    return keys


def _located(table: Table) -> dict[str, Any]:
    """A DataFrame is read as a file is, and has this name in messages."""
    return {"file": "the DataFrame" if isinstance(table, pd.DataFrame) else table}


def _checked(keys: dict[str, Any]) -> RepeatSettings:
    try:
        return RepeatSettings.model_validate(keys)
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{part}: " for part in first["loc"][:2])
        raise InputError(f"{where}{reason_of(first)}") from None
