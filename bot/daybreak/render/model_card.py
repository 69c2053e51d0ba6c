"""The repeat-buyer model's card."""

from pathlib import Path

from daybreak.config.style import StyleSettings
from daybreak.render.charts.plot import Dots, Line, Plot
from daybreak.render.charts.ranking import Ranking
from daybreak.render.numbers import PERCENT
from daybreak.render.pages import save_page
from daybreak.repeat.card import Card
from daybreak.repeat.model import Model
from daybreak.repeat.tuning import TOP_SHARE


def save_card(card: Card, model: Model, name: str, file: Path, style: StyleSettings) -> None:
    curves, bins = card.curves, card.calibration
    chance = Line([0, 1], [0, 1], tone="muted", dashed=True)
    roc = Line([0, *curves["false_positive"]], [0, *curves["true_positive"]])
    lift = [Line([0, 1], [1, 1], tone="muted", dashed=True), Line(curves["share"], curves["lift"])]
    reach = [0, float(bins.to_numpy().max())]
    calibration = [Line(reach, reach, tone="muted", dashed=True), Dots(bins["expected"], bins["actual"])]
    charts = {
        "roc": Plot("ROC: repeaters reached", [chance, roc], PERCENT, PERCENT, "Other buyers reached"),
        "lift": Plot("Lift over a random pick", lift, x=PERCENT, x_title="Buyers picked, best first", from_zero=True),
        "calibration": Plot("Came back, by tenth of buyers", calibration, PERCENT, PERCENT, "Predicted"),
        "drivers": Ranking("AUC lost when shuffled", [(each.name, round(each.auc_lost, 3)) for each in card.drivers]),
    }
    save_page("model_card.html", file, style, name=name, card=card, model=model, charts=charts, top=TOP_SHARE)
