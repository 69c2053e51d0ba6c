"""What each scheduled scoring leaves in the output folder, under `repeat/DAY/`."""

from datetime import date
from pathlib import Path

from pydantic import TypeAdapter

from daybreak.core.files import replacing
from daybreak.core.repeat import RepeatSummary
from daybreak.core.segment import TOTAL, Segment

SUMMARY, SCORES, MODEL, CARD = "summary.json", "scores.parquet", "model.skops", "card.html"
_SUMMARIES = TypeAdapter(dict[str, RepeatSummary])


def scorings(output: Path) -> dict[date, Path]:
    """The folder of each finished scoring, the oldest first."""
    found = sorted((output / "repeat").glob(f"????-??-??/{SUMMARY}"))
    return {date.fromisoformat(file.parent.name): file.parent for file in found}


def read_summaries(folder: Path) -> dict[Segment, RepeatSummary]:
    stored = _SUMMARIES.validate_json((folder / SUMMARY).read_bytes())
    return {Segment.from_key(key): summary for key, summary in stored.items()}


def write_summaries(folder: Path, summaries: dict[Segment, RepeatSummary]) -> None:
    """Written last and whole, since this file is what marks a scoring as finished."""
    with replacing(folder / SUMMARY) as partial:
        partial.write_bytes(_SUMMARIES.dump_json({segment.key: summary for segment, summary in summaries.items()}))


def repeat_summary(output: Path, as_of: date, segment: Segment = TOTAL) -> RepeatSummary | None:
    """The newest scoring up to `as_of`, if there is one and it has that segment."""
    folders = [folder for day, folder in scorings(output).items() if day <= as_of]
    return read_summaries(folders[-1]).get(segment) if folders else None
