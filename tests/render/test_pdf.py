import io
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest
from PIL import Image
from pypdf import PdfReader

from daybreak.config.style import StyleSettings
from daybreak.render.pages import report_pdf
from daybreak.render.pdf import pdf_of
from daybreak.render.typography import font_problem, missing_glyphs
from tests.support import briefs
from tests.support.browser import pdf_pages


@pytest.fixture(scope="module")
def weekly():
    return report_pdf(briefs.weekly(), StyleSettings())


def test_charts_are_vectors_with_selectable_text(weekly):
    assert not any(page.images for page in PdfReader(io.BytesIO(weekly)).pages)
    assert "Days since first seen" in " ".join(pdf_pages(weekly))


def test_pages_are_numbered_and_sections_bookmarked(weekly):
    pages = pdf_pages(weekly)
    assert all(f"{number} / {len(pages)}" in text for number, text in enumerate(pages, 1))
    titles = [entry.title for entry in PdfReader(io.BytesIO(weekly)).outline if not isinstance(entry, list)]
    assert titles[1:5] == ["What changed most", "Six weeks and twelve months", "Metrics", "Incidents"]


def test_a_table_moves_to_the_next_page_whole():
    pages = pdf_pages(report_pdf(briefs.crowded(40, alerts=2), StyleSettings()))
    page_of = [max(i for i, text in enumerate(pages) if f"no. {number:03}" in text) for number in range(40)]
    assert len(set(page_of[:24])) == len(set(page_of[24:])) == 1
    assert page_of[0] != page_of[-1]


@pytest.mark.parametrize(("paper", "size"), [("A4", (595, 842)), ("Letter", (612, 792))])
def test_the_paper_is_a_setting(paper, size):
    box = PdfReader(io.BytesIO(report_pdf(briefs.quiet(), StyleSettings(paper=paper)))).pages[0].mediabox
    assert (round(box.width), round(box.height)) == size


def test_no_file_or_address_is_fetched(tmp_path):
    asked = []

    class Recorder(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    (tmp_path / "private.txt").write_text("private")
    Image.new("RGB", (4, 4)).save(tmp_path / "private.png")
    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        pdf = pdf_of(
            f'<link rel="attachment" href="{tmp_path.as_uri()}/private.txt"><link rel="stylesheet" href="{address}/a">'
            f'<img src="{tmp_path.as_uri()}/private.png"><img src="{address}/b"><svg><image href="{address}/c"/></svg>'
        )
        server.shutdown()
    document = PdfReader(io.BytesIO(pdf))
    assert (asked, dict(document.attachments), len(document.pages[0].images)) == ([], {}, 0)


def test_chinese_korean_and_accented_names_are_drawn(caplog):
    name = "北京 서울 Café"
    if missing_glyphs([name]):
        pytest.skip("No CJK font is installed. It comes with fonts-noto-cjk.")
    text = "".join(pdf_pages(report_pdf(briefs.named(name), StyleSettings()))).replace(" ", "")
    assert "北京서울Café" in text
    assert "glyph" not in caplog.text


def test_a_missing_font_is_named_with_its_fix(tmp_path, monkeypatch):
    assert font_problem(["Café"]) is None
    (tmp_path / "fonts.conf").write_text(f"<fontconfig><dir>{tmp_path}</dir></fontconfig>")
    monkeypatch.setenv("FONTCONFIG_FILE", str(tmp_path / "fonts.conf"))
    assert missing_glyphs(["北京"]) == "京北"
    assert "fonts-noto-cjk" in font_problem(["北京"])


def test_a_printer_that_died_is_replaced_and_each_thread_gets_its_own_page():
    pdf_of("<p>first")
    (printer,) = (child for child in psutil.Process().children() if "render.pdf" in " ".join(child.cmdline()))
    printer.kill()
    while printer.status() != psutil.STATUS_ZOMBIE:
        pass
    words = [f"page{number}" for number in range(6)]
    with ThreadPoolExecutor(3) as pool:
        assert [pdf_pages(pdf)[0].strip() for pdf in pool.map(pdf_of, words)] == words


def test_a_script_needs_no_main_guard_and_leaves_no_printer_behind(tmp_path):
    (tmp_path / "script.py").write_text(
        "import psutil; from daybreak.render.pdf import pdf_of\n"
        "print(pdf_of('<p>a')[:4].decode(), psutil.Process().children()[0].pid)"
    )
    kind, pid = subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True).split()
    assert kind == "%PDF"
    with suppress(psutil.NoSuchProcess):
        printer, deadline = psutil.Process(int(pid)), time.monotonic() + 20
        while printer.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
