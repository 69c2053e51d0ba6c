"""The colours of pages and charts. Meaning is always carried by a shape or a word as well."""

import math
from collections.abc import Iterable
from colorsys import hls_to_rgb, rgb_to_hls

from daybreak.core.metric import Metric

Tone = str | float
"""A colour's name, or a shade of the accent from 0 (white) to 1."""

_BLUE = "#2457a6"
_FIXED = {
    "ink": "#18202b",
    "muted": "#626c7a",
    "faint": "#aab2bd",
    "grey": "#d3d8df",
    "rule": "#e3e6eb",
    "wash": "#f4f5f7",
    "paper": "#ffffff",
    "bad": "#c0271d",
    "good": "#0a7261",
    "amber": "#a86500",
    "gold": "#dfa53c",
    "sky": "#3f93cf",
}


def tone_of(metric: Metric, difference: float | None) -> str:
    """Red is only for what is bad for this metric."""
    if not difference or metric.good == "neither" or math.isnan(difference):
        return "ink"
    return "good" if (difference > 0) == (metric.good == "up") else "bad"


def _channels(colour: str) -> list[float]:
    return [channel / 255 for channel in bytes.fromhex(colour[1:])]


def _hex(channels: Iterable[float]) -> str:
    return "#" + bytes(round(channel * 255) for channel in channels).hex()


def _for_data(brand: str) -> str:
    """The brand's colour, darkened until it reads on white. A red one would make every chart look like an alarm."""
    hue, lightness, saturation = rgb_to_hls(*_channels(brand))
    if saturation > 0.3 and not 0.06 < hue < 0.92:
        return _BLUE
    is_bright_hue = 0.1 < hue < 0.55
    return _hex(hls_to_rgb(hue, min(lightness, 0.28 if is_bright_hue else 0.45), saturation))


class Palette:
    def __init__(self, brand: str) -> None:
        self._named = {**_FIXED, "brand": brand, "accent": _for_data(brand)}

    def __getitem__(self, tone: Tone) -> str:
        if isinstance(tone, str):
            return self._named[tone]
        return _hex(1 - tone * (1 - channel) for channel in _channels(self._named["accent"]))
