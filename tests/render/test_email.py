import base64
import re

from daybreak.config.style import StyleSettings
from daybreak.render.email import report_email
from tests.support import briefs
from tests.support.browser import html_text

STYLE = StyleSettings()


def test_the_subject_states_the_verdict():
    assert report_email(briefs.daily(), STYLE).subject == (
        "Acme · Tue, Jan 13 · 1 thing needs attention: DAU came in 9.0% below expected, mainly from Android in the US"
    )


def test_styles_are_inline_and_each_picture_is_an_attached_png():
    email = report_email(briefs.weekly(), STYLE)
    assert not any(unsupported in email.html for unsupported in ("<style", "<svg", "data:", "<link"))
    assert '<h1 style="' in email.html
    assert re.findall(r'src="([^"]+)"', email.html) == [f"cid:{picture.name}" for picture in email.pictures]
    assert len(email.pictures) > 5
    assert all(picture.png.startswith(b"\x89PNG") for picture in email.pictures)


def test_500_metrics_stay_under_gmails_clipping_size_with_the_worst_shown():
    email = report_email(briefs.crowded(), STYLE)
    assert len(base64.encodebytes(email.html.encode())) < 90_000
    assert "no. 470" in html_text(email.html).partition("Metrics")[2]
    assert "more are in the attached PDF" in email.html


def test_data_cannot_add_a_header_or_a_tag():
    email = report_email(briefs.named(briefs.HOSTILE), STYLE)
    assert not re.search(r"[\x00-\x1f]", email.subject)
    assert len(report_email(briefs.quiet(project="Acme\r\nBcc: x@example.com"), STYLE).subject.splitlines()) == 1
    assert "<script>alert(1)</script>" in html_text(email.html)
    assert not re.search(r'<script|<img src="file', re.sub(r'alt="[^"]*"', "", email.html))
