"""The aggregate tables of `[cohorts]`. They are small, so each run reads them whole."""

from daybreak.config.growth import COHORT_METRICS, CohortSettings
from daybreak.config.settings import Settings
from daybreak.config.sources import query_of
from daybreak.core.observed import Snapshot
from daybreak.growth import tables as aggregates
from daybreak.growth.tables import Table
from daybreak.warehouse.aggregates import read_aggregate, snapshot_of
from daybreak.warehouse.cache import Stored
from daybreak.warehouse.connection import run_query, spelling_of
from daybreak.warehouse.grid import with_groups
from daybreak.warehouse.readers.base import Reader, ReadOrder, Tables


class CohortsReader(Reader):
    def __init__(self, source: CohortSettings, settings: Settings) -> None:
        super().__init__("cohorts", COHORT_METRICS, source, settings)
        self.source = source

    def read(self, order: ReadOrder) -> Tables:
        names, tables = {}, {}
        for role in ("new_users", "retention", "old_users"):
            if origin := getattr(self.source, role):
                sql = query_of(origin) or f"SELECT * FROM {origin.table}"
                rows = origin.file or run_query(sql, self.settings, sent=order.sent)
                table = read_aggregate(role, rows, self.source.by, spelling_of(origin), self.settings)
                names[role], tables[role] = table.name, table.rows
        return names, tables

    def snapshot(self, stored: Stored) -> Snapshot:
        header, groups = stored.header, self.settings.groups_of(self.source.by)
        by = self.settings.with_groups(self.source.by)
        found = {
            role: Table(header.facts[role], with_groups(rows, groups).astype(dict.fromkeys(by, object)))
            for role, rows in stored.tables.items()
        }
        tables = aggregates.Tables(found["new_users"], found["retention"], found.get("old_users"), by)
        return snapshot_of(tables, self.source, self.settings, header.end, header.read_at)
