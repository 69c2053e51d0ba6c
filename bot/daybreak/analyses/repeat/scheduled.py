"""The scheduled job: retrain, score, judge the earlier scores whose window has passed, and store it all."""

from datetime import date
from pathlib import Path

import pandas as pd

from daybreak.analyses.repeat.log import BuyerLog, open_buyer_log
from daybreak.analyses.repeat.scoring import Scoring, score
from daybreak.core.errors import ConfigError
from daybreak.core.repeat import RepeatOutcome
from daybreak.core.segment import TOTAL, Segment
from daybreak.project import Project
from daybreak.render.model_card import save_card
from daybreak.repeat.model import dump_model
from daybreak.repeat.summary import outcome, summarise, within
from daybreak.repeat.task import Task
from daybreak.repeat.tuning import FEWEST_IN_GROUP
from daybreak.state import repeat as stored
from daybreak.warehouse.zones import day_number

_OUTCOMES_KEPT = 12


def retrain(project: Project, as_of: date | None = None) -> Path:
    """Returns the folder that holds the scores, the model, its card and the reports' summary."""
    settings, as_of = project.settings, as_of or project.yesterday()
    if (source := settings.repeat) is None:
        raise ConfigError(f"{project.config.file}: there is nothing to train. Add [repeat].")
    earlier = {day: folder for day, folder in stored.scorings(project.output).items() if day <= as_of}
    with open_buyer_log(source, settings, as_of, None, None) as log:
        scoring = score(log, source, as_of)
        judged = {day: rows for day, folder in earlier.items() if (rows := _judged(log, folder)) is not None}

    before = stored.read_summaries(earlier[max(earlier)]) if earlier else {}
    dimensions = [*log.schema.keys[1:], *log.schema.categories.values()]
    summaries = {}
    for segment in dict.fromkeys([TOTAL, *(Segment.of(report.segment) for report in project.config.reports.values())]):
        known = (
            {each.as_of: each for each in before[segment].outcomes if not each.backtest} if segment in before else {}
        )
        for day, rows in judged.items():
            if len(own := within(rows, segment)) >= FEWEST_IN_GROUP:
                known[day] = outcome(own, day)
        outcomes = tuple(known[day] for day in sorted(known)[-_OUTCOMES_KEPT:]) or _backtest(scoring, segment)
        if len(own := within(scoring.scores, segment)) >= (FEWEST_IN_GROUP if segment else 1):
            summaries[segment] = summarise(own, dimensions, scoring.model.task, as_of, outcomes)

    folder = project.folder(f"repeat/{as_of}")
    scoring.scores.to_parquet(folder / stored.SCORES, index=False)
    (folder / stored.MODEL).write_bytes(dump_model(scoring.model))
    if scoring.card:
        save_card(scoring.card, scoring.model, settings.name, folder / stored.CARD, settings.style)
    stored.write_summaries(folder, summaries)
    # Scores name people, and are of no use once their window has passed.
    for day in judged:
        (earlier[day] / stored.SCORES).unlink()
        (earlier[day] / stored.MODEL).unlink(missing_ok=True)
    return folder


def _judged(log: BuyerLog, folder: Path) -> pd.DataFrame | None:
    """An earlier scoring's scores with the column `repeated`, once the log covers their whole window."""
    if not (folder / stored.SCORES).exists():
        return None
    issued = stored.read_summaries(folder)[TOTAL]
    cut, keys = day_number(issued.as_of) + 1, list(log.schema.keys)
    if cut + issued.window_days > log.end:
        return None
    scores = pd.read_parquet(folder / stored.SCORES)
    if ("merchant" in scores) != log.schema.has_merchants:  # the log has gained or lost its merchants since
        return None
    repeaters = log.repeaters(Task(issued.window_days, issued.new_days), cut)
    buyers, came_back = (pd.MultiIndex.from_frame(rows[keys].astype(str)) for rows in (scores, repeaters))
    return scores.assign(repeated=buyers.isin(came_back))


def _backtest(scoring: Scoring, segment: Segment) -> tuple[RepeatOutcome, ...]:
    """The model's own test, which reports show until the window of some issued scores has passed."""
    card = scoring.card
    if card is None or segment != TOTAL or card.test_days != scoring.model.task.window_days:
        return ()
    found = card.chosen.quality
    return (
        RepeatOutcome(card.tested_on, found.buyers, found.expected_rate, found.actual_rate, found.auc, backtest=True),
    )
