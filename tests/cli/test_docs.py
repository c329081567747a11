import re
import shlex

import pytest

from harness import EXAMPLES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands_on(page):
    """Those of its shell blocks that work on the examples; the rest name the reader's own files."""
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)).replace("\\\n", " ")
    lines = re.findall(r"^(?:graphmill|\./dev run) (.*)", blocks, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines if "examples/" in line]


@pytest.mark.parametrize("page", list(filter(commands_on, PAGES)), ids=lambda page: page.name)
def test_the_commands_run(graphmill, tmp_path, page):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    for words in commands_on(page):
        graphmill(*words)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    targets = re.findall(
        r"\]\((?!https?:)([^)#\s]+)[^)]*\)", re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    )
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
