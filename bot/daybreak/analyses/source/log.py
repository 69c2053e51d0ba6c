"""A file or DataFrame of events, which stands for its DAU."""

from collections.abc import Iterator
from datetime import timedelta

import pandas as pd

from daybreak.analyses.source.base import Data, ReadOptions, Source, as_table, file_settings, is_file, spelling_of
from daybreak.config.sources import ActivitySettings
from daybreak.core.errors import InputError
from daybreak.core.observed import Observed
from daybreak.core.panel import Panel
from daybreak.project import now
from daybreak.warehouse.files import column_names, key

_COLUMNS = ("ts", "user_id")


def is_log(data: Data, reading: ReadOptions) -> bool:
    if not is_file(data) or reading.get("value") or reading.get("date"):
        return False
    return set(map(key, _COLUMNS)) <= set(map(key, column_names(as_table(data), _COLUMNS, spelling_of(reading))))


class DauOfLog(Source):
    count = 1

    def __init__(self, data: Data, reading: ReadOptions) -> None:
        from daybreak.warehouse.activity import read_activity

        super().__init__(reading, file_settings(reading))
        if self.by:
            raise InputError("A log file is tested on its total DAU. Leave out --by, or name the log in a config.")
        frame = data if isinstance(data, pd.DataFrame) else None
        origin = {"file": data} if frame is None else {"table": "log"}
        log = ActivitySettings.model_validate(origin | vars(self.spelling))
        as_of = self.end.date() - timedelta(days=1) if self.end else None
        self.snapshot = read_activity(log, self.settings, now=now(), as_of=as_of, frame=frame)
        self._observed = self.rolled_up(self.snapshot.metrics["dau"])
        self.metric = self._observed.metric

    def observed(self) -> Observed:
        return self._observed

    def independent(self) -> Iterator[Panel]:
        yield self._observed.total
