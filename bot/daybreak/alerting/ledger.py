"""What the state remembers of earlier evaluations: how it is read, and how a new one is committed."""

from collections.abc import Collection
from datetime import timedelta

from sqlalchemy import Connection

from daybreak.alerting.evaluate import RECENT, Evaluation, Ledger, evaluate
from daybreak.catalog.metrics import metrics_of
from daybreak.core.observed import Snapshot
from daybreak.dataset.audience import Audience
from daybreak.dataset.model import Dataset
from daybreak.dataset.project import project_dataset
from daybreak.forecast.models import DEFAULT
from daybreak.project import Project, now
from daybreak.state import incidents as store
from daybreak.state.definitions import follow_definition
from daybreak.state.forecasts import add_forecast
from daybreak.state.marks import read_mutes
from daybreak.state.verdicts import forget_verdicts, read_verdicts, save_verdicts

_CORRECTABLE = timedelta(days=35)
"""How long a reported date can still be corrected."""
_CORRECTABLE_HOURS = timedelta(days=3)
"""The same for a log's hours, which are not read again for long."""
_STEPS_ISSUED = 14


def preview(project: Project, dataset: Dataset, names: Collection[str]) -> Evaluation:
    """Evaluate those metrics against the state, and change nothing."""
    with project.state.connect() as connection:
        ledger = _read_ledger(project, connection, dataset)
    return evaluate(dataset, names, project.config, ledger)


def evaluate_and_commit(
    project: Project,
    snapshot: Snapshot,
    names: Collection[str],
    evaluation: Evaluation | None = None,
    audience: Audience | None = None,
) -> Evaluation:
    """Commits the `evaluation`, or a new one. It is made again if somebody marks or mutes meanwhile."""
    while not (evaluation and commit(project, evaluation)):
        evaluation = preview(project, project_dataset(project, snapshot, audience), names)
    return evaluation


def commit(project: Project, evaluation: Evaluation) -> bool:
    """Store the incidents, their news, the assessments and the forecasts, unless the state has changed meanwhile."""
    dataset, metrics = evaluation.dataset, evaluation.metrics
    issued = [
        (
            scored.metric,
            scope,
            scored.series.select([scope]).forecast(1 if scored.metric.by_hour else _STEPS_ISSUED, DEFAULT).table(scope),
        )
        for scored in metrics.values()
        for scope in scored.scopes
    ]
    with store.editing(project.state) as connection:
        if _read_ledger(project, connection, dataset) != evaluation.ledger:
            return False
        for (name, scope), reported in evaluation.reported.items():
            save_verdicts(connection, metrics[name].metric, scope, reported)
            kept = _CORRECTABLE_HOURS if metrics[name].metric.by_hour else _CORRECTABLE
            forget_verdicts(connection, metrics[name].metric, metrics[name].scores.dates[-1] - kept)
        for metric, scope, ahead in issued:
            add_forecast(connection, metric, scope, ahead)
        definitions = {name: scored.metric.definition for name, scored in metrics.items()}
        store.save_incidents(connection, evaluation.unsaved, definitions)
        store.append_changes(connection, evaluation.news)
    return True


def follow_rotations(project: Project) -> None:
    """Keep the stored series of each metric whose query differs from last time only in a credential."""
    as_written = metrics_of(project.config.as_written)
    for name, metric in metrics_of(project.settings).items():
        if metric.definition != as_written[name].definition:
            with project.state.begin() as connection:
                follow_definition(connection, metric.stored_name, as_written[name].definition, metric.definition)


def _read_ledger(project: Project, connection: Connection, dataset: Dataset) -> Ledger:
    return Ledger(
        tuple(store.read_incidents(connection, dataset.end - 2 * RECENT)),
        store.read_definitions(connection),
        {name: read_verdicts(connection, observed.metric) for name, observed in dataset.metrics.items()},
        read_mutes(connection, project.local(now())),
    )
