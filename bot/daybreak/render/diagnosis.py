"""A series' diagnosis as findings in words, and as a page of charts."""

from pathlib import Path

import pandas as pd

from daybreak.config.style import StyleSettings
from daybreak.core.metric import Metric
from daybreak.forecast.diagnostics import Diagnosis
from daybreak.render.charts.plot import Area, Bars, Line, Plot
from daybreak.render.pages import save_page
from daybreak.render.templating import Words

_SHOWN_SEASONS = 4


def findings(found: Diagnosis, metric: Metric, style: StyleSettings) -> pd.DataFrame:
    """A row per check, with the columns `check`, `statistic`, `p_value` and `meaning`."""
    say, grain = Words(style, {metric.name: metric}), metric.grain
    rows = [
        ("ADF", found.adf.statistic, found.adf.p_value, say.unit_root(found.adf)),
        ("KPSS", found.kpss.statistic, found.kpss.p_value, say.kpss_result(found.kpss)),
        ("Phillips-Perron", *vars(found.phillips_perron).values(), say.unit_root(found.phillips_perron)),
        ("Seasonal strength", found.seasonal_strength, None, say.season_strength(found, grain)),
        ("Differences", found.differences, None, say.ordinary_differences(found)),
        ("Seasonal differences", found.seasonal_differences, None, say.seasonal_differences(found, grain)),
        ("Box-Cox lambda", found.box_cox, None, say.box_cox(found)),
        ("Ljung-Box", found.ljung_box.statistic, found.ljung_box.p_value, say.ljung_box(found)),
    ]
    table = pd.DataFrame(rows, columns=["check", "statistic", "p_value", "meaning"])
    return table.astype({"statistic": float, "p_value": float}).round({"p_value": 4})


def save_diagnosis(found: Diagnosis, metric: Metric, name: str, file: Path, style: StyleSettings) -> None:
    parts, dates, unit = found.parts, found.parts.index, None if found.multiplicative else metric
    recent = parts.tail(_SHOWN_SEASONS * found.season)
    levels = [Line(dates, parts["value"], "Actual", "faint"), Line(dates, parts["mean"], "Rolling mean")]
    charts = {
        "level": Plot(metric.title, levels, metric),
        "deviation": Plot("Rolling deviation", [Line(dates, parts["deviation"])], metric, from_zero=True, height=130),
        "trend": Plot("Trend", [Line(dates, parts["trend"])], metric, height=150),
        "seasonal": Plot("Season", [Line(recent.index, recent["seasonal"])], unit, height=150),
        "remainder": Plot("Remainder", [Line(dates, parts["remainder"], tone="muted")], unit, height=150),
        "acf": _correlogram(found, "acf", "Autocorrelation (ACF)"),
        "pacf": _correlogram(found, "pacf", "Partial autocorrelation (PACF)"),
        "errors": Plot(
            "One-step errors, in standard deviations", [Line(dates, parts["error"], tone="muted")], height=150
        ),
    }
    checks = findings(found, metric, style).set_index("check")
    say = Words(style, {metric.name: metric})
    save_page(
        "diagnose.html", file, style, name=name, metric=metric, found=found, checks=checks, charts=charts, say=say
    )


def _correlogram(found: Diagnosis, column: str, title: str) -> Plot:
    lags, chance = found.correlations.index, found.chance_correlation
    noise = Area([0, lags[-1] + 1], [-chance] * 2, [chance] * 2, tone="muted")
    return Plot(title, [noise, Bars(lags, found.correlations[column])], x_title="Lag", height=170)
