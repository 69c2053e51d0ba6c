import io
import re

import pytest
from PIL import Image
from pypdf import PdfReader

from daybreak.config.style import StyleSettings
from daybreak.core.errors import ConfigError
from daybreak.render.digest import digest_text
from daybreak.render.email import report_email
from daybreak.render.pages import check_style, report_html, report_pdf
from daybreak.render.slack import slack_digest
from daybreak.render.templating import BUILT_IN
from tests.support import briefs
from tests.support.browser import flat, html_text
from tests.support.projects import write_project


def overriding(folder, name, text):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(text)
    return StyleSettings(templates=folder)


def test_one_overridden_sentence_changes_every_format(tmp_path):
    style = overriding(
        tmp_path, "sentences/ours.txt", "{% macro target_chance(t) %}odds < {{ t.chance }}{% endmacro %}"
    )
    brief = briefs.daily()
    assert "odds < 0.38" in digest_text(brief, style)
    for escaped in (
        report_html(brief, style),
        report_email(brief, style).html,
        str(slack_digest(brief, style)[0].blocks),
    ):
        assert "odds &lt; 0.38" in escaped


def test_an_override_can_extend_the_template_that_it_replaces(tmp_path):
    ours = '{% extends "builtin/report.html" %}{% block footer %}Confidential to {{ brief.project }}{% endblock %}'
    text = html_text(report_html(briefs.daily(), overriding(tmp_path, "report.html", ours)))
    assert "41,230" in text
    assert text.endswith("Confidential to Acme")


def test_a_projects_own_css_is_added(tmp_path):
    style = overriding(tmp_path, "styles/custom.css", "h1 { color: #123456 }")
    assert "color:#123456" in report_email(briefs.quiet(), style).html


def test_a_broken_template_is_named_with_its_line(tmp_path):
    with pytest.raises(ConfigError, match=r"targets\.html, line 2"):
        check_style(overriding(tmp_path, "sections/targets.html", "<h2>Goals</h2>\n{% for %}"))
    with pytest.raises(ConfigError, match=r"targets\.html, line 1: .*no attribute 'goals'"):
        report_html(briefs.daily(), overriding(tmp_path / "sections", "sections/targets.html", "{{ brief.goals }}"))


def test_a_broken_sentence_is_named_with_its_line(tmp_path):
    style = overriding(tmp_path, "sentences/ours.txt", "\n{% macro target_chance(t) %}\n{{ t.odds }}{% endmacro %}")
    with pytest.raises(ConfigError, match=r"ours\.txt, line 3: .*no attribute 'odds'"):
        report_html(briefs.daily(), style)


def test_the_logo_is_embedded_in_each_page(tmp_path):
    Image.new("RGB", (3000, 1000), "teal").save(tmp_path / "logo.jpg")
    style, brief = StyleSettings(logo=tmp_path / "logo.jpg"), briefs.quiet()
    assert 'src="data:image/png;base64,' in report_html(brief, style)
    assert [image.image.size for image in PdfReader(io.BytesIO(report_pdf(brief, style))).pages[0].images] == [
        (360, 120)
    ]
    email = report_email(brief, style)
    assert 'src="cid:logo.png"' in email.html
    assert email.pictures[-1].name == "logo.png"


def test_a_logo_that_is_no_picture_is_refused(tmp_path):
    (tmp_path / "logo.png").write_text("<svg/>")
    with pytest.raises(ConfigError, match=r"style\.logo: .* cannot be read as a PNG or JPEG"):
        check_style(StyleSettings(logo=tmp_path / "logo.png"))


def test_the_accent_colours_the_charts_unless_it_is_red():
    def charts(accent):
        head, _, body = report_html(briefs.daily(), StyleSettings(accent=accent)).partition("<body>")
        assert accent in head
        return body

    assert "#5b2a86" in charts("#5b2a86")
    assert "#d01020" not in charts("#d01020")


def test_the_locale_reaches_sentences_and_charts():
    text = html_text(report_html(briefs.daily(), StyleSettings(locale="de-DE")))
    assert all(flat(phrase) in text for phrase in ("41.230", "9,0 % below", "It began on 13. Jan. ", "29. Dez."))


@pytest.mark.parametrize(
    ("line", "message"), [('locale = "klingon"', "is not a locale"), ('templates = "absent"', "is not a folder")]
)
def test_a_bad_setting_is_refused_with_its_key(tmp_path, line, message):
    with pytest.raises(ConfigError, match=rf"style\.{line.split()[0]}.*{message}"):
        write_project(tmp_path, f'[metrics.sales]\nsql = "select 1"\n[style]\n{line}')


def test_no_built_in_sentence_hides_another_of_its_name():
    texts = [path.read_text(encoding="utf-8") for path in BUILT_IN.glob("sentences/*.txt")]
    names = re.findall(r"\bmacro (\w+)\(", "".join(texts))
    assert len(names) > len(texts)
    assert [name for name in names if names.count(name) > 1] == []
