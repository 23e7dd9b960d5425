"""Makes the benchmark's modules and the scripts importable."""

import sys
from pathlib import Path

sys.path[:0] = [str(Path(__file__).parents[2] / folder) for folder in ("bench", "scripts")]
