"""What each source gave at its last read. A file here can be deleted at any time, and holds no code."""

import io
import zipfile
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from daybreak.core.files import replacing
from daybreak.core.observed import Sighting

_HEADER = "header.json"


class CacheHeader(BaseModel, frozen=True):
    key: str
    """A digest of all that decides the tables."""
    end: datetime
    read_at: datetime
    reconciled_at: datetime
    """When everything was last read."""
    ready: bool
    failure: str = ""
    """Why the latest read failed. The rest is then from the last read that did not, if there was one."""
    newest: tuple[datetime, float] | None = None
    """The first metric's newest date and its total, which the next read compares with its own."""
    sightings: tuple[Sighting, ...] = ()
    facts: dict[str, Any] = {}


@dataclass(frozen=True)
class Stored:
    header: CacheHeader
    tables: dict[str, pd.DataFrame]


def save(file: Path, stored: Stored) -> None:
    """One zip of Parquet tables."""
    with replacing(file) as partial, zipfile.ZipFile(partial, "w") as archive:
        archive.writestr(_HEADER, stored.header.model_dump_json())
        for name, table in stored.tables.items():
            archive.writestr(name, table.to_parquet(use_dictionary=False, compression="lz4", write_statistics=False))


def load(file: Path, key: str, skip: Collection[str] = ()) -> Stored | None:
    """None if the file is absent, damaged, or was made for another definition."""
    try:
        with zipfile.ZipFile(file) as archive:
            header = CacheHeader.model_validate_json(archive.read(_HEADER))
            if header.key != key:
                return None
            names = [name for name in archive.namelist() if name != _HEADER and name not in skip]
            return Stored(header, {name: _table(archive.read(name)) for name in names})
    except (OSError, KeyError, ValueError, zipfile.BadZipFile, pa.ArrowException):
        return None


def _table(data: bytes) -> pd.DataFrame:
    """Each column is let go as it is converted, so that a large table is not held twice."""
    return pq.ParquetFile(io.BytesIO(data)).read(use_threads=False).to_pandas(split_blocks=True, self_destruct=True)
