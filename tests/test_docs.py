import re
import tomllib
from pathlib import Path

import pytest

from daybreak import api
from docs.references import PAGES

ROOT = Path(__file__).parents[1]
DOCS = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("file", PAGES)
def test_the_references_match_the_code(file):
    assert (ROOT / "docs" / file).read_text(encoding="utf-8") == PAGES[file](), "Run `make references`."


def test_every_config_key_is_described():
    assert not re.findall(r"^.*\| None.*$", PAGES["configuration.md"](), re.MULTILINE)


def test_the_readme_lists_every_page():
    readme = DOCS[0].read_text(encoding="utf-8")
    assert [page.name for page in DOCS[1:] if f"docs/{page.name}" not in readme] == []


def test_every_python_function_is_documented():
    page = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    assert [name for name in api.__all__ if f"`{name}" not in page] == []


@pytest.mark.parametrize("page", [*DOCS, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_to_sections_name_real_headings(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", page.read_text(encoding="utf-8")):
        headings = re.findall(
            r"^#+ (.*)", (page.parent / (file or page.name)).read_text(encoding="utf-8"), re.MULTILINE
        )
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], file


@pytest.mark.parametrize("page", DOCS, ids=lambda page: page.name)
def test_links_lead_somewhere_and_examples_use_real_keys(page):
    text = page.read_text(encoding="utf-8")
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [target for target in targets if not (page.parent / target).exists()] == []
    reference = PAGES["configuration.md"]()
    for example in re.findall(r"```toml\n(.*?)```", text, re.DOTALL):
        tomllib.loads(example)
        assert [key for key in re.findall(r"^(\w+) =", example, re.MULTILINE) if f"`{key}`" not in reference] == []
