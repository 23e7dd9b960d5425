"""What the manual names exists, and what exists is in the manual."""

import os
import re
import subprocess
import sys

import pytest
from manual import PAGES, ROOT, get_name, list_anchors, strip_blocks

SOURCE_FOLDERS = "bench|cmake|docs|examples|include|jit|lib|python|runtime|scripts|sim|test|tools"
SOURCE_PATH = re.compile(rf"(?<![\w/.$-])(?:{SOURCE_FOLDERS})/[\w./*-]*[\w/*]")


def list_links(page):
    """Each link within the project, as a path and an anchor."""
    targets = re.findall(r"\]\(([^)\s]+)\)", strip_blocks(page.read_text()))
    parts = [target.partition("#") for target in targets if "://" not in target]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in parts]


@pytest.mark.parametrize("page", PAGES, ids=get_name)
def test_links_resolve(page):
    broken = [
        f"{get_name(path)}#{anchor}"
        for path, anchor in list_links(page)
        if not path.exists() or (anchor and anchor not in list_anchors(path))
    ]
    assert not broken


@pytest.mark.parametrize("page", PAGES, ids=get_name)
def test_named_sources_exist(page):
    # The build folder has a lib/ too.
    paths = [path for path in SOURCE_PATH.findall(page.read_text()) if "lib/lib" not in path]
    assert not [path for path in paths if not any(ROOT.glob(path))]


def test_named_dev_commands_exist():
    usage = subprocess.check_output([ROOT / "dev", "help"], text=True)
    named = {name for page in PAGES for name in re.findall(r"\./dev ([\w-]+)", page.read_text())}
    assert {"demo", "test"} <= named <= set(re.findall(r"(?m)^  ([\w-]+)", usage))


def test_readme_links_to_every_page():
    readme, *pages = PAGES
    assert set(pages) <= {path for path, _ in list_links(readme)}


def test_the_tables_of_flags_are_those_of_the_tool():
    options = (ROOT / "tools/tilefuse/Options.td").read_text()
    declared = {f"--{name}" for name in re.findall(r': Value<"([\w-]+)"', options)}
    declared |= set(map("".join, re.findall(r'<\["(--?)"\], "([\w-]+)">', options)))
    assert {"--target", "--check", "-o"} <= declared
    documented = set()
    for name in ("command-line", "explain", "tuning"):
        for cell in re.findall(r"(?m)^\| (`-.*?) \|", (ROOT / f"docs/{name}.md").read_text()):
            documented.update(re.findall(r"`(--?[\w-]+)", cell))
    assert documented == declared


def test_adding_an_op_names_each_place_of_its_example():
    sources = [*ROOT.glob("include/**/*.td"), *ROOT.glob("lib/**/*.cpp")]
    places = {path for path in sources if "AtanOp" in path.read_text()}
    names = SOURCE_PATH.findall((ROOT / "docs/adding-an-op.md").read_text())
    named = {path for name in names for path in ROOT.glob(name)}
    assert places
    assert not [path for path in places if not {path, path.parent} & named]


def test_references_are_up_to_date(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/write_references.py", tmp_path], check=True)
    stored = ROOT / "docs/reference"
    advice = "run ./dev python scripts/write_references.py"
    assert sorted(os.listdir(stored)) == sorted(os.listdir(tmp_path)), advice
    for page in tmp_path.iterdir():
        assert (stored / page.name).read_text() == page.read_text(), advice
