"""A report as an e-mail that survives Gmail and Outlook: inline styles, PNG charts and a text part."""

import re

import css_inline
from markupsafe import Markup

from daybreak.brief.model import Brief
from daybreak.config.style import StyleSettings
from daybreak.render.charts.canvas import Chart, svg
from daybreak.render.charts.files import rasterise
from daybreak.render.digest import digest_text
from daybreak.render.messages import Email, Picture
from daybreak.render.pages import fill, logo_png
from daybreak.render.report import Report
from daybreak.render.typography import shorten

# Gmail clips an HTML part of about 102 KB, and base64 adds 37% on the way.
_MOST_BYTES = 65_000
_ROWS_TO_TRY = (24, 16, 12, 8, 4, 1)
_SUBJECT_LIMIT = 200


def report_email(brief: Brief, style: StyleSettings) -> Email:
    """Lists are cut to their first rows until the message is small enough. The attached PDF has them all."""
    report, logo = Report(brief, style), logo_png(style)
    for most in _ROWS_TO_TRY:
        html, drawings = _body(report, style, most, has_logo=bool(logo))
        if len(html.encode()) <= _MOST_BYTES:
            break
    pictures = [
        Picture(name=name, description=shorten(chart.title, 200), png=rasterise(svg(chart, style, width)))
        for name, (chart, width) in drawings.items()
    ]
    return Email(
        subject=shorten(report.say.subject(report), _SUBJECT_LIMIT).removesuffix("."),
        text=digest_text(brief, style),
        html=html,
        pictures=(*pictures, *([Picture(name="logo.png", description=brief.project, png=logo)] if logo else [])),
    )


def _body(report: Report, style: StyleSettings, most: int, has_logo: bool) -> tuple[str, dict[str, tuple[Chart, int]]]:
    """The HTML, and the charts that it refers to, by name and with their widths."""
    drawings: dict[str, tuple[Chart, int]] = {}

    def draw(chart: Chart, width: int) -> Markup:
        name = f"chart-{len(drawings) + 1}.png"
        drawings[name] = chart, width
        return Markup('<img src="cid:{}" alt="{}" width="{}">').format(name, chart.title, width)

    logo = "cid:logo.png" if has_logo else None
    page = fill("report.html", style, "email", draw, logo, report.context | {"most": most})
    page = re.sub(r"\n\s+", "\n", page)
    return css_inline.inline(page, link_tags="remove", minify_css=True, keep_classes=False), drawings
