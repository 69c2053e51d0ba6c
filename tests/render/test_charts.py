import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from daybreak.config.style import StyleSettings
from daybreak.core.errors import InputError
from daybreak.render.charts.canvas import svg
from daybreak.render.charts.cohorts import HeatMap, cohort_stack, retention_curves
from daybreak.render.charts.files import png, save_chart
from daybreak.render.charts.ranking import Ranking
from daybreak.render.charts.series import points_table, series_chart
from daybreak.render.numbers import Formatter
from tests.support import briefs
from tests.support.briefs import DAU, REVENUE, SALE
from tests.support.browser import pdf_pages

STYLE = StyleSettings()


def shapes(chart, tag, width=680):
    return ElementTree.fromstring(svg(chart, STYLE, width)).findall(f"{{*}}{tag}")


def labels(chart, width=680):
    return [text.text for text in shapes(chart, "text", width)]


def outage():
    return series_chart(DAU, points_table(briefs.daily().stories[0].points), events=[SALE])


def test_lines_bands_events_and_alerts_are_labelled():
    assert {"Actual", "Expected", "95% band", "Winter sale", "Alert", "44K", "Jan 5"} <= set(labels(outage()))


def test_a_value_is_drawn_level_with_its_tick():
    table = pd.DataFrame(
        {"value": [0, 100, 40], "mark": [None, None, "unusual"]}, pd.date_range("2026-01-01", periods=3)
    )
    chart = series_chart(DAU, table)
    tick = next(text for text in shapes(chart, "text") if text.text == "40")
    assert float(shapes(chart, "circle")[0].get("cy")) == pytest.approx(float(tick.get("y")) - 3.85, abs=0.11)


def test_a_missing_day_is_a_gap_and_not_a_zero():
    table = pd.DataFrame({"value": [5, 6, None, 7, 8]}, pd.date_range("2026-01-01", periods=5), dtype=float)
    (line,) = (path for path in shapes(series_chart(DAU, table), "path") if path.get("stroke-width") == "1.7")
    assert line.get("d").count("M") == 2


@given(
    st.lists(st.none() | st.floats(-1e18, 1e18), max_size=12),
    st.sampled_from(["h", "D", "7D", "MS", "YS"]),
    st.sampled_from([DAU, REVENUE, briefs.RETENTION]),
)
def test_any_series_draws_as_valid_svg_with_distinct_ticks(values, frequency, metric):
    dates = pd.date_range("2026-01-01", periods=len(values), freq=frequency)
    chart = series_chart(metric, pd.DataFrame({"value": values}, dates, dtype=float), events=[SALE])
    assert "nan" not in svg(chart, STYLE, 340)
    ticks = [text.text for text in shapes(chart, "text", 340) if text.get("text-anchor") == "end"]
    assert len(ticks) == len(set(ticks)) > 1


def test_forecast_cells_of_the_heat_map_are_outlined():
    grid = briefs.weekly().retention_map
    outlined = [cell for cell in shapes(HeatMap(grid), "rect") if cell.get("stroke-dasharray")]
    the_key = 1
    assert len(outlined) == sum(len(grid.ages) - row.observed for row in grid.rows) + the_key
    assert {"D1", "D7", "D30"} <= set(labels(HeatMap(grid), width=340))


def test_each_cohort_is_labelled_directly():
    brief = briefs.weekly()
    assert {"Oct 2025", "Nov 2025", "Dec 2025"} <= set(labels(retention_curves(brief.retention_curves, Formatter())))
    assert {"Earlier", "Yet to join", "Forecast"} <= set(labels(cohort_stack(brief.cohort_stack, Formatter())))


def test_a_name_stays_text():
    assert labels(Ranking("Drivers", [("</text><b>&\x00$x$", 2.0)])) == ["</text><b>& $x$", "2"]


def test_a_png_has_its_text_drawn():
    def ink(title):
        return (np.array(Image.open(io.BytesIO(png(Ranking(title, []), STYLE))).convert("L")) < 128).sum()

    assert ink("") == 0 < ink("Café") < ink("Café Café")


def test_charts_are_saved_in_the_format_that_the_name_asks_for(tmp_path):
    for name in ("a.png", "a.svg", "a.PDF"):
        save_chart([outage(), outage()], tmp_path / "new" / name, STYLE)
    assert Image.open(tmp_path / "new/a.png").format == "PNG"
    assert ElementTree.parse(tmp_path / "new/a.svg").getroot().tag.endswith("svg")
    (page,) = pdf_pages((tmp_path / "new/a.PDF").read_bytes())
    assert page.count("Winter sale") == 2
    with pytest.raises(InputError, match=r"must end in \.png, \.svg or \.pdf"):
        save_chart(outage(), tmp_path / "a.gif", STYLE)
