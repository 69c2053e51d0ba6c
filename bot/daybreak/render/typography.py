"""Makes any text fit to show: on one line, cut to length, and in a font that has its characters."""

import re
import subprocess
from collections.abc import Iterable
from unicodedata import east_asian_width

# Control characters are not legal in SVG, and direction overrides would reorder the words around a value.
_UNPRINTABLE = re.compile("[\x00-\x20\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]+")


def one_line(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text).strip(" ")


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def is_wide(character: str) -> bool:
    """Whether it is a full-width character, as in Chinese, Japanese and Korean."""
    return east_asian_width(character) in "WF"


FONTS = "Inter, 'Helvetica Neue', 'Segoe UI', Roboto, 'Noto Sans', 'Liberation Sans', Arial, 'DejaVu Sans', sans-serif"
# The PNG renderer falls back to the first font that has a glyph, often a serif, unless one is named.
WIDE_FONTS = f"'Noto Sans CJK SC', 'PingFang SC', 'Microsoft YaHei', {FONTS}"


def missing_glyphs(texts: Iterable[str]) -> str:
    """The characters that no installed font has, which would print as boxes."""
    listing = subprocess.run(["fc-list", "--format", "%{charset}\n"], capture_output=True, text=True, check=True)
    spans = [span.partition("-") for span in set(listing.stdout.split())]
    covered = [range(int(first, 16), int(last or first, 16) + 1) for first, _, last in spans]
    wanted = sorted(character for character in set("".join(texts)) if character.isprintable())
    return "".join(character for character in wanted if not any(ord(character) in span for span in covered))


def font_problem(texts: Iterable[str]) -> str | None:
    """What is wrong and how to fix it, if these texts cannot all be drawn."""
    try:
        missing = missing_glyphs(["Daybreak 0123456789", *texts])
    except (OSError, subprocess.CalledProcessError):
        return "Fonts cannot be listed, because `fc-list` does not run. Install fontconfig."
    if not missing:
        return None
    return (
        f"No installed font has {' '.join(missing[:10])}{' …' * (len(missing) > 10)}, so charts and PDFs would show "
        "boxes. On Debian or Ubuntu, install fonts-noto-cjk for Chinese, Japanese and Korean, fonts-noto-core for "
        "other scripts, or fonts-noto-color-emoji."
    )
