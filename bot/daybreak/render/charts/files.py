"""Charts as PNG, SVG and PDF."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from resvg_py import svg_to_bytes

from daybreak.config.style import StyleSettings
from daybreak.core.errors import InputError
from daybreak.core.files import write_file
from daybreak.render.charts.canvas import Chart, titled_svg
from daybreak.render.messages import Picture
from daybreak.render.pdf import pdf_of
from daybreak.render.typography import one_line, shorten, warn_of_missing_glyphs

MESSAGE_WIDTH = 400
"""A picture in a message is shown at about a phone's width, and its text must still be legible there."""
_FILE_WIDTH = 860


def rasterise(drawing: str, zoom: float = 2.5) -> bytes:
    return svg_to_bytes(svg_string=drawing, zoom=zoom, background="#ffffff", skip_system_fonts="<text" not in drawing)


def png(chart: Chart, style: StyleSettings) -> bytes:
    return rasterise(titled_svg([chart], style, MESSAGE_WIDTH))


def picture(chart: Chart, style: StyleSettings) -> Picture:
    return Picture(name="chart.png", description=shorten(one_line(chart.title), 200), png=png(chart, style))


def save_chart(charts: Chart | Sequence[Chart], path: Path, style: StyleSettings) -> None:
    """Write one chart, or several under each other, in the format that the file's name asks for."""
    drawing = titled_svg(charts if isinstance(charts, Sequence) else [charts], style, _FILE_WIDTH)
    if path.suffix.lower() in (".png", ".pdf"):
        warn_of_missing_glyphs(drawing)
    match path.suffix.lower():
        case ".png":
            write_file(path, rasterise(drawing, zoom=2))
        case ".svg":
            write_file(path, drawing.encode())
        case ".pdf":
            width, height = map(ElementTree.fromstring(drawing).get, ("width", "height"))
            page = f"@page {{ size: {width}px {height}px; margin: 0 }} body {{ margin: 0 }} svg {{ display: block }}"
            write_file(path, pdf_of(f"<style>{page}</style>{drawing}"))
        case _:
            raise InputError(f"{path}: a chart's file name must end in .png, .svg or .pdf.")
