"""Follows each page of the manual as a reader would. docs/internals/manual.md says how a page marks its blocks."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from PIL import Image

from harness import BINARY, EXAMPLES, ROOT

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(
    r"^(?:<!-- (?P<mark>\w+): (?P<value>[^\n]*) -->\n)?```(?P<language>\w*)\n(?P<text>.*?)^```\n"
    r"(?:\n```text\n(?P<output>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)


@dataclass
class Block:
    place: str
    language: str
    text: str
    output: str
    marks: dict[str, str]


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks_on(page):
    source = page.read_text()
    for found in BLOCK.finditer(source):
        line = source.count("\n", 0, found.start()) + 1
        marks = {found["mark"]: found["value"]} if found["mark"] else {}
        assert marks.keys() <= {"file", "status", "skip"}, f"{name_of(page)}:{line} has an unknown mark"
        text = found["text"].replace("./dev run ", "graphmill ").replace("pretrained=True", "pretrained=False")
        yield Block(f"{name_of(page)}:{line}", found["language"], text, found["output"] or "", marks)


def steps_on(page):
    """The files to write and the shell blocks to run. Commands for contributors work on the source tree instead."""

    def is_for_users(block):
        return page.parent.name != "internals" or re.search(r"^graphmill ", block.text, re.MULTILINE)

    return [
        block
        for block in blocks_on(page)
        if "file" in block.marks or (block.language == "sh" and "skip" not in block.marks and is_for_users(block))
    ]


def page_tests():
    for page in PAGES:
        if steps := steps_on(page):
            yield pytest.param(steps, id=name_of(page))
        for block in blocks_on(page):
            if reason := block.marks.get("skip"):
                yield pytest.param([block], id=block.place, marks=pytest.mark.skip(reason=f"{block.place}: {reason}"))


def wording(output):
    """Its lines without numbers and alignment, which vary with the machine and the weights."""
    masked = re.sub(r"-?\d[\d.e+-]*( [kKMG]?B| bytes| m?s)?", "#", output)
    return [" ".join(line.split()) for line in masked.splitlines() if line.strip() not in ("", "...")]


def run(block, folder):
    done = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", block.text],
        cwd=folder,
        env=os.environ
        | {
            "PATH": f"{BINARY.parent}{os.pathsep}{os.environ['PATH']}",
            "HF_HUB_OFFLINE": "1",
            "PYTHONPATH": str(ROOT / "apps/python"),
        },
        capture_output=True,
        text=True,
        timeout=600,
    )
    printed = done.stderr + done.stdout
    assert done.returncode == int(block.marks.get("status", 0)), f"{block.place} printed:\n{printed}"
    missing = [line for line in wording(block.output) if line not in wording(printed)]
    assert missing == [], f"{block.place} printed:\n{printed}"


@pytest.mark.parametrize("steps", list(page_tests()))
def test_the_commands_run_and_print_what_is_shown(tmp_path, steps):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    Image.radial_gradient("L").save(tmp_path / "photo.jpg")  # the tutorial asks the reader for one
    for block in steps:
        if "file" in block.marks:
            (tmp_path / block.marks["file"]).write_text(block.text)
        else:
            run(block, tmp_path)


def prose_of(page):
    return BLOCK.sub("", page.read_text())


def anchors_on(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_on(page) -> list[tuple[Path, str]]:
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`]*`", "", prose_of(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_links_lead_somewhere(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links_on(page)
        if not target.exists() or (anchor and anchor not in anchors_on(target))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    listed = {README, *(target for target, _ in links_on(README))}
    assert [name_of(page) for page in PAGES if page not in listed] == []
