"""Headless Chromium, and the text of pages and PDFs as a reader gets it."""

import html
import io
import re
from contextlib import contextmanager

from pypdf import PdfReader

from tests.support.databases import program

_PROBLEMS = """() => {
    const problems = [], page = document.documentElement;
    if (page.scrollWidth > page.clientWidth) problems.push(`the page is ${page.scrollWidth} px wide`);
    for (const table of document.querySelectorAll(".table"))
        if (table.scrollWidth > table.clientWidth) problems.push(`a table scrolls: ${table.innerText.slice(0, 60)}`);
    for (const chart of document.querySelectorAll("svg")) {
        const frame = chart.getBoundingClientRect(), seen = [];
        for (const label of frame.width ? chart.querySelectorAll("text") : []) {
            const box = label.getBoundingClientRect(), text = label.textContent;
            if (box.left < frame.left - 1 || box.right > frame.right + 1) problems.push(`cut off: ${text}`);
            if (label.getAttribute("font-size") * label.getScreenCTM().a < 10) problems.push(`too small: ${text}`);
            for (const [other, name] of seen)
                if (Math.min(box.right, other.right) > Math.max(box.left, other.left)
                    && Math.abs(box.top + box.bottom - other.top - other.bottom) < 20)
                    problems.push(`${text} overlaps ${name}`);
            seen.push([box, text]);
        }
    }
    return problems;
}"""


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    path = program("chromium", "the chromium package")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


def layout_problems(page, file, widths=(375, 1280)):
    """Overflow, clipped, tiny or colliding chart text, console errors, dialogs, and requests for anything else."""
    problems = []
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("dialog", lambda dialog: (problems.append("a script ran"), dialog.dismiss()))
    page.on("request", lambda request: request.url != file.as_uri() and problems.append(request.url))
    page.goto(file.as_uri())
    for width in widths:
        page.set_viewport_size({"width": width, "height": 800})
        problems += [f"{width} px: {problem}" for problem in page.evaluate(_PROBLEMS)]
    return problems


def flat(text):
    return " ".join(text.split())


def html_text(page):
    return flat(html.unescape(re.sub(r"<(style|title)>.*?</\1>|<[^>]+>", " ", page, flags=re.S)))


def pdf_pages(pdf):
    return [flat(page.extract_text()) for page in PdfReader(io.BytesIO(pdf)).pages]
