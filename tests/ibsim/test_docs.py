"""The manual agrees with the source."""

import re

import pytest

from harness import SOURCE

PAGES = [SOURCE / "README.md", *sorted((SOURCE / "docs").rglob("*.md"))]
TROUBLESHOOTING = (SOURCE / "docs/operators/troubleshooting.md").read_text()
CODE = "\n".join(path.read_text() for folder in ("base", "store", "replica", "smd")
                 for path in sorted((SOURCE / folder).rglob("*.[ch]")))


def explained(heading):
    """What the items of a section quote before their colon."""
    section = TROUBLESHOOTING.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    terms = re.findall(r"^- (.*?`):", section, re.MULTILINE | re.DOTALL)
    return {quoted for term in terms for quoted in re.findall(r"`([^`]+)`", term)}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


def test_the_alarms_explained_are_those_that_can_be_raised():
    declared = re.findall(r'struct alarm_kind \w+ = \{\s*\.name = "([^"]+)"', CODE)
    assert explained("Alarms") == set(declared)


@pytest.mark.parametrize("heading", ["smd does not start", "Other messages"])
def test_the_messages_explained_are_still_printed(heading):
    text = re.sub(r'"\s+"', "", CODE)
    quoted = {message for message in explained(heading) if not message.startswith("FILE:")}
    assert quoted
    assert [message for message in quoted if message not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text()
    assert [page for page in PAGES[1:] if f"({page.relative_to(SOURCE)})" not in readme] == []


def test_the_architecture_names_what_is_in_the_source():
    page = (SOURCE / "docs/contributors/architecture.md").read_text()
    quoted = set(re.findall(r"`([^`\n]+)`", re.sub(r"```.*?```", "", page, flags=re.DOTALL)))
    paths = {text for text in quoted if "/" in text}
    names = {text for text in quoted if re.fullmatch(r"[a-z]+(_[a-z]+)+|STAGE_\w+", text)}
    examples = re.findall(r"```c\n(.*?)```", page, re.DOTALL)
    assert paths and names and examples
    assert [path for path in paths if not (SOURCE / path).exists()] == []
    assert names - set(re.findall(r"\w+", CODE)) == set()
    code = " ".join(CODE.split())
    assert [text for text in examples if " ".join(text.split()) not in code] == []
