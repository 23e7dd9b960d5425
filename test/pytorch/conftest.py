"""These tests need PyTorch's environment: run them with `./dev export -m pytest test/pytorch`."""

import sys
from pathlib import Path

import pytest
import tilefuse
import torch

ROOT = Path(__file__).parents[2]
sys.path[:0] = [str(ROOT / folder) for folder in ("examples/gpt2", "bench/models", "test/docs")]


@pytest.fixture(autouse=True)
def fresh_dynamo():
    torch.compiler.reset()
    torch.manual_seed(0)


@pytest.fixture
def compiled(monkeypatch):
    """The text and options of each artifact that is compiled."""
    seen, compile_ = [], tilefuse.compile

    def record(text, **options):
        seen.append((text, options))
        return compile_(text, **options)

    monkeypatch.setattr(tilefuse, "compile", record)
    return seen
