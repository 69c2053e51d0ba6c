"""The index page of the reports folder."""

import re
from contextlib import suppress
from datetime import timedelta

from daybreak.core.files import replacing
from daybreak.project import Project, now
from daybreak.render.pages import page_html

_REPORT_FILE = re.compile(r"(.+)-(\d{4}-\d\d-\d\d)(?:T(\d\d))?(\.preview)?\.(html|pdf|json)")


def write_index(project: Project) -> None:
    """Each report's periods, the newest first, without the files that are about to be pruned."""
    folder, settings = project.folder("reports"), project.settings
    oldest = (now() - timedelta(days=settings.service.keep_days)).timestamp()
    reports: dict[str, dict[str, dict[str, str]]] = {}
    for path in sorted(folder.iterdir()):
        with suppress(FileNotFoundError):  # a replica has pruned it
            if (found := _REPORT_FILE.fullmatch(path.name)) and path.stat().st_mtime >= oldest:
                report, day, hour, preview, suffix = found.groups()
                period = day + (f" {hour}:00" if hour else "") + (" (preview)" if preview else "")
                reports.setdefault(report, {}).setdefault(period, {})[suffix.upper()] = path.name
    newest_first = {report: dict(sorted(periods.items(), reverse=True)) for report, periods in reports.items()}
    with replacing(folder / "index.html") as partial:
        partial.write_text(
            page_html("index.html", settings.style, project=settings.name, reports=newest_first), "utf-8"
        )
