"""Keeps every test away from the user's compile cache and tuning records."""

import os

import pytest

os.environ["TILEFUSE_CACHE"] = "off"
os.environ["TILEFUSE_TUNING"] = "off"


def pytest_runtest_setup(item):
    marker = item.get_closest_marker("unsanitized")
    if marker and "asan" in os.environ.get("LD_PRELOAD", ""):
        pytest.skip(f"not under AddressSanitizer: {marker.args[0]}")
