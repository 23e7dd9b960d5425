"""Runs the manual's blocks that need PyTorch. test/docs runs the rest."""

import pytest
from manual import PAGES, get_name, list_blocks
from page_reader import Reader, needs_pytorch


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(map(needs_pytorch, list_blocks(page)))], ids=get_name
)
def test_page(page, tmp_path):
    Reader(page, tmp_path).follow(filter(needs_pytorch, list_blocks(page)))
