"""The words that a question may use: the language's own, and the names of what the asker may see."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from babel import Locale

from daybreak.core.metric import Metric
from daybreak.core.observed import Observed
from daybreak.service.slack.access import Access


def _phrases(text: str) -> list[str]:
    return [phrase.replace("_", " ") for phrase in text.split()]


CUES = {
    "whatif": _phrases("whatif what_if what_happens_if what_would_happen_if if suppose scenario simulate"),
    "why": _phrases(
        "why explain explains explanation happened going_on_with up_with wrong_with driving drove driver drivers cause "
        "caused causing causes reason reasons how_come what_changed whats_behind what_is_behind"
    ),
    "targets": _phrases("targets target goal goals on_track on_pace pacing okr okrs plan budget quota"),
    "incidents": _phrases(
        "incidents incident alerts alert anomalies anomaly broken wrong unusual weird issues problems outage outages "
        "on_fire firing muted anything_off worry worried everything_ok everything_okay all_good"
    ),
    "forecast": _phrases(
        "forecast forecasts forecasted predict predicted prediction project projected projection projections outlook "
        "expect will heading headed going_to gonna estimate land end_up"
    ),
    "retention": _phrases("retention cohort cohorts retaining retained"),
    "report": _phrases("report review"),
    "digest": _phrases("digest brief briefing summary overview recap how_are_we_doing how_are_things"),
    "notes": _phrases("notes mutes"),
    "status": _phrases("status"),
    "help": _phrases("help what_can_you_do what_can_i_ask commands what_metrics which_metrics how_does_this_work"),
}
"""The phrases that ask for each command. Of two commands that a question asks for, the earlier one here is meant."""
UP = _phrases("up rise rises rose grow grows grew increase increases increased improve improves improved more higher")
DOWN = _phrases(
    "down fall falls fell drop drops dropped decrease decreases decreased decline declines declined cut lose less "
    "fewer lower shrinks"
)
FILLER = frozenset(UP + DOWN) | frozenset(
    _phrases(
        "a about across actual actually again all along am amount an and any anything are as at average avg bad be "
        "been behind being best better big biggest break breakdown bring broken_down broken_out brought by came can "
        "change changed changing chart check come coming compare compared comparison could count crash crashed curious "
        "current currently daily data day did dip dipped dipping do does doing done dropping during each earn earned "
        "ever exactly falling far fetch figure figures flat for from generate generated get getting give go goes "
        "going gone good got graph growing growth had happen happening has have having hello here hey hi high highest "
        "hit how hows i im in is it its jump jumped just kindly know largest lately latest let lets level like list "
        "look looked looking looks low lowest made make many may_i me mean meet metric metrics miss most much my need "
        "normal now number numbers of off ok okay on open or our out over overall per perform performance performed "
        "performing placed please plot pls plz pull quick quickly rate reach really recent recently right right_now "
        "see sell send share should show sign signed so so_far sold some spike spiked split stand stats still such "
        "suddenly sum surge tank tanked tell thank thanks that the there things think this thx to to_date too top "
        "total track tracking trend trending trends u update value view want was we well went were weve what whats "
        "when where wheres which with worse worst would yet you your per_day a_day give_us show_us tell_us get_us "
        "send_us for_us let_us by_day over_time history"
    )
)
_SYNONYMS = {
    "dau": "daily_active_users daily_actives daily_active daily_users",
    "wau": "weekly_active_users weekly_actives weekly_active weekly_users",
    "mau": "monthly_active_users monthly_actives monthly_active monthly_users",
    "new_users": "signups sign_ups signed_up people_signed_up users_signed_up registrations installs acquisition",
    "stickiness": "dau/mau sticky",
    "revenue": "rev sales money how_much_did_we_make how_much_have_we_made how_much_did_we_earn",
    "orders": "purchases transactions",
    "order_value": "aov basket_size",
}
_VAGUE = {
    "users": ("dau", "wau", "mau", "new_users"),
    "active users": ("dau", "wau", "mau"),
    "actives": ("dau", "wau", "mau"),
}
_COUNTRIES = {"US": "usa u.s america american states", "GB": "uk u.k britain", "DE": "german", "JP": "japanese"}


def spelling(phrase: str) -> str:
    """The form in which phrases are compared."""
    return re.sub(r"[-_\s]+", " ", phrase.casefold()).strip()


@dataclass(frozen=True)
class Vocabulary:
    """By spelling. It holds only what the asker may see, so no reading, button or correction can name anything else."""

    metrics: Mapping[str, tuple[str, ...]]
    dimensions: Mapping[str, str]
    values: Mapping[str, tuple[tuple[str, str], ...]]
    reports: Mapping[str, str]

    @classmethod
    def of(cls, access: Access, metrics: Mapping[str, Metric], stored: Mapping[str, Observed]) -> Self:
        seen = [metrics[name] for name in access.scopes if name in metrics]
        pairs = {
            pair
            for name in access.scopes.keys() & stored.keys()
            for leaf in stored[name].leaves.segments
            if access.sees(name, leaf)
            for pair in leaf
        }
        values: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for dimension, value in sorted((dimension, value) for dimension, value in pairs if value):
            for phrase in _names_of(dimension, value):
                values[phrase].append((dimension, value))
        dimensions = {form: name for metric in seen for name in metric.dimensions for form in _forms(name)}
        reports = {spelling(name): name for name in access.reports}
        phrases = _metric_phrases(seen, taken={*values, *dimensions})
        return cls(phrases, dimensions, {k: tuple(v) for k, v in values.items()}, reports)


def _forms(name: str) -> set[str]:
    """With its plural or singular."""
    said = spelling(name)
    return {said, said.removesuffix("s") if said.endswith("s") else re.sub("(?<![aeiou])y$", "ie", said) + "s"}


def _names_of(dimension: str, value: str) -> set[str]:
    names = [f"{dimension} {value}", *([] if value.isdigit() else [value])]
    if re.search("country|market", dimension.lower()) and (country := Locale("en").territories.get(value.upper())):
        names += [country, *_COUNTRIES.get(value.upper(), "").split()]
    return set(map(spelling, names))


def _metric_phrases(metrics: list[Metric], taken: set[str]) -> dict[str, tuple[str, ...]]:
    """A name comes before a label, a label before a synonym, and that before one word of a name."""
    names, cues = [metric.name for metric in metrics], {phrase for each in CUES.values() for phrase in each}

    def synonyms(metric: Metric) -> Iterable[str]:
        if m := re.fullmatch(r"retention_([dwm]\d+)", metric.name):
            return [m[1], f"{m[1]} retention"]
        return _phrases(_SYNONYMS.get(metric.name, ""))

    ranks = [
        [(word, m.name) for m in metrics for word in spelling(m.title).split() if word.isalpha()],
        [(phrase, name) for phrase, meant in _VAGUE.items() for name in meant if name in names],
        [(phrase, m.name) for m in metrics for phrase in (*synonyms(m), *_forms(m.name), *_forms(m.title))],
        [(spelling(m.title), m.name) for m in metrics],
        [(spelling(name), name) for name in names],
    ]
    taken = {*taken, *FILLER, *cues, "week", "month", "new"}
    ranks[0] = [(word, name) for word, name in ranks[0] if word not in taken]
    phrases: dict[str, tuple[str, ...]] = {}
    for rank in ranks:
        phrases |= {phrase: tuple(dict.fromkeys(n for p, n in rank if p == phrase)) for phrase, _ in rank}
    return phrases
