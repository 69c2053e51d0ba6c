"""The digest as plain text."""

from daybreak.brief.model import Brief
from daybreak.config.style import StyleSettings
from daybreak.render.digest import digest_entries, digest_heading
from daybreak.render.report import Report


def digest_text(brief: Brief, style: StyleSettings) -> str:
    report = Report(brief, style)
    lines = [" ".join(filter(None, (entry.icon or "  ", entry.lead, entry.text))) for entry in digest_entries(report)]
    return "\n".join([digest_heading(report), *lines, f"   {report.say.small_print(brief)}"])
