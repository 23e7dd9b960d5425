"""Reads the manual: README.md and the pages under docs/."""

import os
import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
BUILD_DIR = Path(os.environ.get("TILEFUSE_BUILD_DIR", ROOT / "build")).resolve()
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]

FENCE = re.compile(r"^( *)```(\S*)\n(.*?)^\1```$", re.M | re.S)
HEADING = re.compile(r"^#+ (.*)", re.M)


class Block(NamedTuple):
    place: str
    anchor: str
    language: str
    text: str


def get_name(page):
    return os.path.relpath(page, ROOT)


def make_anchor(heading):
    """As GitHub does."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def strip_blocks(text):
    return FENCE.sub("", text)


def list_anchors(page):
    return [make_anchor(heading) for heading in HEADING.findall(strip_blocks(page.read_text()))]


def list_blocks(page):
    text, blocks = page.read_text(), []
    assert "```" not in strip_blocks(text), f"{get_name(page)} has a fence that is not closed"
    for fence in FENCE.finditer(text):
        before = text[: fence.start()]
        place = f"{get_name(page)}:{len(before.splitlines()) + 1}"
        anchor = make_anchor(HEADING.findall(strip_blocks(before))[-1])
        blocks.append(Block(place, anchor, fence[2], re.sub(f"(?m)^{fence[1]}", "", fence[3])))
    return blocks
