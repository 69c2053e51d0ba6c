"""Who has been seen before, for a log with no sign-up times. It spares each hourly run a scan of all history."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from daybreak.core.arrays import Flags, Integers
from daybreak.core.files import replacing

log = logging.getLogger(__name__)


def hashed(ids: pd.Series) -> Integers:
    """64 bits for each id, so that the cache holds no id itself."""
    is_whole = pd.api.types.is_integer_dtype(ids)
    values = ids.to_numpy(np.int64) if is_whole else ids.astype(str).to_numpy(object)
    hashes: Integers = pd.util.hash_array(values, categorize=False).view(np.int64)
    return hashes


@dataclass(frozen=True, eq=False)
class KnownUsers:
    """The file is searched in place, so a run takes no longer for a longer history."""

    table: Integers
    """(2, 1 + users): hashes in order, above first days. The first column holds the day that it was listed up to."""

    @classmethod
    def of(cls, first_days: pd.DataFrame, end: int) -> Self:
        table = np.array([hashed(first_days["user_id"]), first_days["first_day"].to_numpy(np.int64)])
        return cls(np.hstack([[[end], [end]], table[:, table[0].argsort()]]))

    @classmethod
    def load(cls, file: Path) -> Self | None:
        try:
            return cls(np.load(file, mmap_mode="r"))
        except (OSError, ValueError, EOFError):
            return None

    def save(self, file: Path) -> None:
        try:
            file.parent.mkdir(exist_ok=True)
            with replacing(file) as partial, partial.open("wb") as stream:
                np.save(stream, np.ascontiguousarray(self.table))
        except OSError as error:
            log.warning("The log's users could not be cached, so the next run scans all history again: %s", error)

    @property
    def end(self) -> int:
        return int(self.table[0, 0])

    def seen_before(self, hashes: Integers, day: int) -> Flags:
        known, first_days = self.table[:, 1:]
        if not len(known):
            return np.zeros(len(hashes), bool)
        places = known.searchsorted(hashes).clip(max=len(known) - 1)
        seen: Flags = (known[places] == hashes) & (first_days[places] < day)
        return seen
