"""The manual's commands and programs run, and print what it shows."""

import pytest
from commands_not_run import NOT_RUN
from manual import PAGES, Block, get_name, list_blocks
from page_reader import Reader, find_exemption, matches, needs_pytorch, split_commands

# The generated pages' examples are single ops, which test/lit/Pipeline/examples.test parses.
WRITTEN = [page for page in PAGES if page.parent.name != "reference" and list_blocks(page)]


@pytest.mark.parametrize("page", WRITTEN, ids=get_name)
def test_page(page, tmp_path):
    """test/pytorch runs the blocks that are left out here."""
    Reader(page, tmp_path).follow(block for block in list_blocks(page) if not needs_pytorch(block))


def test_every_exemption_is_needed():
    scripts = [b.text for page in WRITTEN for b in list_blocks(page) if b.language == "sh"]
    used = {find_exemption(command) for script in scripts for command in split_commands(script)}
    assert NOT_RUN.keys() <= used


@pytest.mark.parametrize(
    ("language", "text", "complaint"),
    [
        ("sh", "tilefuse compile model.onnx --no-such-flag\ntrue\n", "this failed"),
        ("sh", "./dev unlisted\n", "this failed"),
        ("console", "$ echo one\ntwo\n", "now prints"),
        ("python", "assert False\n", "this failed"),
        ("mlir", "func.func @main(\n", "this failed"),
        ("c", "int main() {}\n", "no command or context uses"),
        ("cmake", "# app/CMakeLists.txt\n", "no command or context uses"),
        ("", "tilefuse run model.onnx\n", "mark commands"),
        ("bash", "true\n", "no test knows"),
    ],
)
def test_a_wrong_block_fails(language, text, complaint, tmp_path):
    with pytest.raises(AssertionError, match=complaint):
        Reader(tmp_path / "page.md", tmp_path).follow([Block("page.md:1", "a", language, text)])


def test_an_excerpt_marks_all_that_it_leaves_out():
    output = "one\n  two   three\n\nfour\n"
    for shown in ["one\ntwo three\nfour", "...\ntwo ...\n...", "one\n...\nfour\n..."]:
        assert matches(shown, output)
    for shown in ["", "one\nfour", "one\ntwo\nfour", "...\nfour\n...\none", "o...r", "five\n..."]:
        assert not matches(shown, output)
