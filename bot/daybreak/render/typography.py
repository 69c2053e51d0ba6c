"""Makes any text fit to show: on one line, cut to length, and in a font that has its characters."""

import logging
import re
import shutil
import subprocess
from collections.abc import Iterable
from unicodedata import east_asian_width

log = logging.getLogger(__name__)

_VARIATION_SELECTOR = re.compile("[\ufe00-\ufe0f]")  # it chooses a style, and draws nothing itself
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
    wanted = sorted(c for c in set("".join(texts)) if c.isprintable() and not _VARIATION_SELECTOR.match(c))
    if _fonts_with(wanted):  # usually one font has them all
        return ""
    spans = [span.partition("-") for span in set(_fc_list("--format", "%{charset}\n").split())]
    covered = [range(int(first, 16), int(last or first, 16) + 1) for first, _, last in spans]
    return "".join(character for character in wanted if not any(ord(character) in span for span in covered))


def font_problem(texts: Iterable[str]) -> str | None:
    """What is wrong and how to fix it, if these texts cannot all be drawn, or if that cannot be known."""
    if not shutil.which("fc-list"):
        return "Fonts cannot be listed, because `fc-list` does not run. Install fontconfig."
    return glyph_problem(["Daybreak 0123456789", *texts])


def glyph_problem(texts: Iterable[str]) -> str | None:
    """Which characters cannot be drawn, and how to fix that."""
    missing = missing_glyphs(texts) if shutil.which("fc-list") else ""
    if not missing:
        return None
    return (
        f"No installed font has {' '.join(missing[:10])}{' …' * (len(missing) > 10)}, so charts and PDFs show "
        "boxes. On Debian or Ubuntu, install fonts-noto-cjk for Chinese, Japanese and Korean, fonts-noto-core for "
        "other scripts, or fonts-noto-color-emoji."
    )


def warn_of_missing_glyphs(text: str) -> None:
    if problem := glyph_problem([text]):
        log.warning("%s", problem)


def _fonts_with(characters: Iterable[str]) -> str:
    return _fc_list(f":charset={' '.join(f'{ord(character):x}' for character in characters)}", "family").strip()


def _fc_list(*arguments: str) -> str:
    return subprocess.run(["fc-list", *arguments], capture_output=True, text=True, errors="replace").stdout
