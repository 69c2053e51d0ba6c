import pytest

from daybreak.config.style import StyleSettings
from daybreak.render.pages import report_html
from tests.support import briefs
from tests.support.browser import chromium, layout_problems

REPORTS = {
    "daily": briefs.daily,
    "weekly": briefs.weekly,
    "campaign": briefs.campaign,
    "extreme figures": briefs.extreme,
    "hostile text": lambda: briefs.named(briefs.HOSTILE),
    "long names": lambda: briefs.named("An_unbroken_name_" * 20),
    "wide characters": lambda: briefs.named("北京市朝阳区 서울특별시 Café " * 4),
}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def problems_in(browser, tmp_path):
    def check(html):
        (tmp_path / "report.html").write_text(html, encoding="utf-8")
        with browser.new_page() as page:
            return layout_problems(page, tmp_path / "report.html")

    return check


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_fits_a_phone_and_a_desktop_with_no_errors_or_requests(name, problems_in):
    assert problems_in(report_html(REPORTS[name](), StyleSettings())) == []


def test_a_report_fits_with_the_widest_font_and_a_wordy_locale(problems_in):
    page = report_html(briefs.weekly(), StyleSettings(locale="de_DE"))
    assert problems_in(page.replace("Inter,", "'DejaVu Sans',")) == []


def test_the_check_itself_sees_overflow_and_errors(problems_in):
    problems = problems_in('<div style="width: 500px">x</div><script>console.error("broken")</script>')
    assert problems == ["broken", "375 px: the page is 508 px wide"]
