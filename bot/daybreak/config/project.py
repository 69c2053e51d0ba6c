"""A project's files, checked against each other."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Self

from daybreak.config.channels import Recipients
from daybreak.config.load import load_section
from daybreak.config.report import ReportSettings
from daybreak.config.settings import Settings
from daybreak.config.sources import EVERY_EVENT, MetricSettings
from daybreak.core.bundled import BUNDLED
from daybreak.core.errors import ConfigError, InputError, suggest
from daybreak.core.period import MONTHS
from daybreak.core.secrets import redact


@dataclass(frozen=True)
class Config:
    file: Path
    settings: Settings
    reports: Mapping[str, ReportSettings]
    as_written: Settings
    """The settings with `${NAME}` for each credential in a query, so that a rotation does not change them."""
    has_own_reports: bool
    not_imported: Mapping[str, str] = field(default_factory=dict)
    """The dbt metrics that Daybreak cannot compute, each with the reason."""

    def report(self, name: str) -> ReportSettings:
        if name not in self.reports:
            raise InputError(f"{self.settings.reports} has no report '{name}'. {suggest(name, self.reports)}")
        return self.reports[name]

    def by_hour(self, wanted: bool = True) -> Self:
        return replace(self, settings=self.settings.by_hour(wanted), as_written=self.as_written.by_hour(wanted))


def load_config(file: Path) -> Config:
    file = file.absolute()
    settings, not_imported = _with_dbt_metrics(file, load_section(Settings, file, file.parent))
    used = [target.metric for target in settings.targets]
    used += [name for metric in settings.metrics.values() for name in (*metric.inputs, *metric.factors)]
    _refuse_use_of(not_imported, file, used, settings)
    _check_settings(file, settings)
    folder, reports = _reports_folder(file, settings), {}
    written = {path: load_section(ReportSettings, path, file.parent) for path in report_files(folder)}
    has_hours = any(report.period == "hour" for report in written.values())
    settings = settings.with_entries(has_hours)
    for path, report in written.items():
        if folder != settings.reports and _skips_fiscal_periods(report, settings):
            report = report.model_copy(update={"schedule": _weekly_schedule(settings)})
        # `init` writes an hourly report before it knows the metrics. Until it has recipients, it may well have none.
        if report.period != "hour" or report.has_recipients or report.segment or settings.metrics_of(report):
            _refuse_use_of(not_imported, path, report.metrics, settings)
            _check_report(path, report, settings)
            reports[path.stem] = report
    as_written, _ = _with_dbt_metrics(file, load_section(Settings, file, file.parent, as_written=True))
    has_own_reports = folder == settings.reports and bool(reports)
    return Config(file, settings, reports, as_written.with_entries(has_hours), has_own_reports, not_imported)


def report_files(folder: Path) -> list[Path]:
    """Without hidden ones, such as an editor's lock files."""
    return sorted(folder.glob("[!.]*.toml"))


def _with_dbt_metrics(file: Path, settings: Settings) -> tuple[Settings, dict[str, str]]:
    if not (dbt := settings.dbt):
        return settings, {}
    from daybreak.dbt.metrics import import_metrics

    url = settings.warehouse.url.get_secret_value() if settings.warehouse.url else ""
    imported = import_metrics(dbt.read_manifest(file), settings.metric_names, dbt.by, url)
    reasons = "".join(f" {name}: {reason}." for name, reason in imported.skipped.items())
    if not imported.tables and not settings.metric_names:
        raise ConfigError(f"{file}: dbt.manifest: it holds no metric that can be imported.{reasons}")
    _check_names(f"{file}: dbt.metrics", dbt.metrics, {*imported.tables, *imported.skipped})
    _check_names(f"{file}: dbt.by", dbt.by or (), imported.dimensions)
    metrics = {}
    for name, keys in imported.tables.items():
        given = dbt.metrics[name].model_dump(exclude_unset=True) if name in dbt.metrics else {}
        metrics[name] = MetricSettings.model_validate(keys | {"alerts": name not in imported.inputs_only} | given)
    return settings.with_metrics(metrics, imported.inputs_only), imported.skipped


def _refuse_use_of(not_imported: Mapping[str, str], file: Path, used: Iterable[str], settings: Settings) -> None:
    for name in used:
        if name in not_imported and name not in settings.metric_names:
            raise ConfigError(f"{file}: the dbt metric {name} is used, but not imported: {not_imported[name]}.")


def _reports_folder(file: Path, settings: Settings) -> Path:
    """A project with no reports of its own gets the built-in ones, which only write files."""
    if settings.reports.is_dir():
        return settings.reports
    if "reports" in settings.model_fields_set:
        raise ConfigError(f"{file}: reports: {settings.reports} is not a folder. Create it, or remove the key.")
    return BUNDLED / "reports"


def _check_settings(file: Path, settings: Settings) -> None:
    known = settings.metric_names
    if not known and not settings.repeat:
        raise ConfigError(f"{file}: there is nothing to report on. Add [activity] or a [metrics.NAME] table.")
    _check_unique(file, settings)
    _check_events(file, settings)
    _check_formulas(file, settings)
    columns = {dimension for name in known for dimension in settings.dimensions_of(name)}
    columns -= {name for name, group in settings.groups.items() if group.of in columns}
    for name, group in settings.groups.items():
        if name in ("date", "value", "per", group.of):
            raise ConfigError(f"{file}: groups.{name}: '{name}' has a meaning of its own. Choose another name.")
        _check_names(f"{file}: groups.{name}.of", [group.of], columns)
    if settings.activity:
        steps = set(settings.funnel_metrics) - set(settings.funnels)
        _check_names(f"{file}: activity.metrics", settings.activity.metrics, {*settings.built_in_metrics, *steps})
    for name, metric in settings.metrics.items():
        _check_names(f"{file}: metrics.{name}.factors", metric.factors, known)
        if metric.plan and not settings.is_driver(name):
            raise ConfigError(f"{file}: metrics.{name}.plan: only a driver has one. List {name} in some drivers key.")
    for name, drivers in settings.drivers.items():
        _check_names(f"{file}: the drivers of {name}", drivers, [other for other in known if other != name])
    for number, event in enumerate(settings.events, 1):
        _check_names(f"{file}: events[{number}].metrics", event.metrics, known)
    for number, target in enumerate(settings.targets, 1):
        _check_names(f"{file}: targets[{number}].metric", [target.metric], known)
        _check_names(f"{file}: targets[{number}].segment", target.segment, settings.dimensions_of(target.metric))
    _check_channels(f"{file}: owner.", settings.owner, settings)


def _check_unique(file: Path, settings: Settings) -> None:
    owners = dict.fromkeys(settings.built_in_metrics, "[activity]" if settings.activity else "[cohorts]")
    claims = [(f"funnels.{name}", (name, *funnel.step_metrics(name))) for name, funnel in settings.funnels.items()]
    for key, names in [*claims, *((f"metrics.{name}", (name,)) for name in settings.metrics)]:
        for name in names:
            if name in owners:
                raise ConfigError(f"{file}: {key}: {owners[name]} already yields '{name}'. Choose another name.")
            owners[name] = f"[{key}]"


def _check_events(file: Path, settings: Settings) -> None:
    steps = {f"metrics.{name}": [metric.event or ()] for name, metric in settings.event_metrics.items()}
    steps |= {f"funnels.{name}": list(funnel.steps) for name, funnel in settings.funnels.items()}
    for key, events in steps.items():
        if not settings.activity:
            fix = "Add [activity]" + ", or give the metric its own sql, sql_file or file" * key.startswith("metrics")
            raise ConfigError(f"{file}: {key}: there is no log of events to count. {fix}.")
        if not settings.activity.event and any(names and EVERY_EVENT not in names for names in events):
            raise ConfigError(f'{file}: {key}: no column names the events. Add event = "COLUMN" under [activity].')


def _check_formulas(file: Path, settings: Settings) -> None:
    inputs = {name: metric.inputs for name, metric in settings.metrics.items() if metric.formula}
    for name in inputs:
        _check_names(f"{file}: metrics.{name}.formula", inputs[name], settings.metric_names)
    try:
        order = [name for name in TopologicalSorter(inputs).static_order() if name in inputs]
    except CycleError as error:
        cycle = error.args[1][::-1]
        fix = "Define one of them without the others" if len(cycle) > 2 else "Name only other metrics"
        raise ConfigError(
            f"{file}: metrics.{cycle[0]}.formula: it is a cycle, {' needs '.join(cycle)}. {fix}."
        ) from None
    for name in order:
        by_grain = {settings.grain_of(each): each for each in inputs[name]}
        if len(by_grain) > 1:
            mixed = " and ".join(f"{each} has one value per {grain}" for grain, each in by_grain.items())
            raise ConfigError(f"{file}: metrics.{name}.formula: {mixed}. Give its inputs the same grain.")


def _check_report(file: Path, report: ReportSettings, settings: Settings) -> None:
    _check_names(f"{file}: metrics", report.metrics, settings.metric_names)
    for name in report.metrics:
        if report.period == "hour" and settings.needs_whole_days(name):
            raise ConfigError(
                f"{file}: metrics: an hour has no {name}, which needs whole days. Move it to a daily report."
            )
        _check_names(f"{file}: segment, for {name}", report.segment, settings.dimensions_of(name))
    dimensions = {dimension for name in settings.metric_names for dimension in settings.dimensions_of(name)}
    _check_names(f"{file}: segment", report.segment, dimensions)
    if not settings.metrics_of(report) and not settings.repeat:
        raise ConfigError(f"{file}: no metric has this report's segment and period. Change one of them.")
    if _skips_fiscal_periods(report, settings):
        raise ConfigError(
            f"{file}: schedule: a {settings.fiscal.weeks} {report.period} ends on no fixed date, so this would miss "
            f'some. Use a weekly one, such as "{_weekly_schedule(settings)}". Each {report.period} still goes out once.'
        )
    _check_channels(f"{file}: ", report, settings)


def _skips_fiscal_periods(report: ReportSettings, settings: Settings) -> bool:
    names_dates = report.schedule and report.schedule.split()[2:4] != ["*", "*"]
    return bool(settings.fiscal.weeks and report.period in MONTHS and names_dates)


def _weekly_schedule(settings: Settings) -> str:
    return f"0 9 * * {(settings.calendar.week_start + 1) % 7}"


def _check_names(where: str, names: Iterable[str], known: Iterable[str]) -> None:
    for name in names:
        if name not in known:
            raise ConfigError(redact(f"{where}: '{name}' is not known. {suggest(name, known)}"))


def _check_channels(where: str, recipients: Recipients, settings: Settings) -> None:
    for channel in ("slack", "email"):
        if getattr(recipients, channel) and not getattr(settings, channel):
            raise ConfigError(f"{where}{channel}: there is no way to send. Add [{channel}] to the main config.")
