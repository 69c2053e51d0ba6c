"""Self-contained pages, for a screen or for paper."""

import base64
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

from markupsafe import Markup

from daybreak.brief.model import Brief
from daybreak.config.style import StyleSettings
from daybreak.core.errors import ConfigError
from daybreak.core.files import write_file
from daybreak.render.charts.canvas import Chart, svg
from daybreak.render.pdf import pdf_of
from daybreak.render.report import Report
from daybreak.render.templating import Words, environment, naming_template_errors
from daybreak.render.typography import warn_of_missing_glyphs

Medium = Literal["screen", "print", "email"]
_LOGO_BOX = (600, 120)  # four times the size at which it is shown


def report_html(brief: Brief, style: StyleSettings) -> str:
    return _standalone("report.html", style, "screen", Report(brief, style).context)


def report_pdf(brief: Brief, style: StyleSettings, meanwhile: Callable[[], object] | None = None) -> bytes:
    return pdf_of(_standalone("report.html", style, "print", Report(brief, style).context), meanwhile)


def page_html(template: str, style: StyleSettings, /, **context: Any) -> str:
    return _standalone(template, style, "screen", context)


def save_page(template: str, path: Path, style: StyleSettings, /, **context: Any) -> None:
    """Write a template that extends `base.html`, as PDF if the file's name says so and else as HTML."""
    if path.suffix.lower() == ".pdf":
        warn_of_missing_glyphs(page := _standalone(template, style, "print", context))
        write_file(path, pdf_of(page))
    else:
        write_file(path, page_html(template, style, **context).encode())


def check_style(style: StyleSettings) -> None:
    """Raise a ConfigError now for a logo or a template that would fail a report later."""
    logo_png(style)
    Words(style, {})
    if style.templates:
        with naming_template_errors():
            for path in style.templates.rglob("*"):
                if path.suffix in (".html", ".css", ".txt"):
                    environment(style).get_template(path.relative_to(style.templates).as_posix())


def logo_png(style: StyleSettings) -> bytes | None:
    """The logo, made small enough to travel in every message."""
    if not style.logo:
        return None
    from PIL import Image

    try:
        with Image.open(style.logo, formats=["PNG", "JPEG"]) as original:
            image = original.convert("RGBA")
    except (OSError, Image.DecompressionBombError) as error:
        raise ConfigError(f"style.logo: {style.logo} cannot be read as a PNG or JPEG ({error}).") from None
    image.thumbnail(_LOGO_BOX)
    image.save(buffer := BytesIO(), "PNG")
    return buffer.getvalue()


def fill(
    template: str,
    style: StyleSettings,
    medium: Medium,
    draw: Callable[[Chart, int], Markup],
    logo: str | None,
    context: dict[str, Any],
) -> str:
    """`draw` gives the markup for a chart at a width, and `logo` is the logo's address."""
    shared = {"medium": medium, "draw": draw, "logo": logo, **context}
    with naming_template_errors():
        parts = environment(style).get_template("parts.html").make_module(shared)
        macros = {name: macro for name, macro in vars(parts).items() if not name.startswith("_")}
        return environment(style).get_template(template).render(macros | shared)


def _standalone(template: str, style: StyleSettings, medium: Medium, context: dict[str, Any]) -> str:
    logo = logo_png(style)
    address = f"data:image/png;base64,{base64.b64encode(logo).decode()}" if logo else None
    return fill(template, style, medium, lambda chart, width: Markup(svg(chart, style, width)), address, context)
