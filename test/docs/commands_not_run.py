"""The manual's commands that no test runs: a pattern for how each starts, and why."""

NOT_RUN = {
    r"\./dev test\b": "It is CI itself.",
    r"\./dev (demo|build)\b": "It builds. The demo's two commands run in getting-started.md.",
    r"(cmake|ctest) (--build )?--preset ": "It builds or tests the project, as CI does.",
    r"cmake -S sim ": "It compiles the simulator again, for a minute.",
    r"pip install ": "It installs a wheel, which `./dev check-install` tests.",
    r"\./dev (gpt2|models)\b": "It downloads models. test/models runs its code on tiny ones.",
    r"\./dev bench\b": "It takes minutes. test/bench runs its code.",
    r"\./dev python (sim/)?bench/": "It is a benchmark, or needs measurements made elsewhere.",
    r"\./dev (python|export) -m pytest ": "CI runs these tests, with fewer samples.",
    r"\./dev python scripts/write_references": "It rewrites the docs. A test compares its output.",
    r"\./dev fuzz-graphs\b": "It takes minutes. test/fuzz/graphs runs its code on a few seeds.",
    r"\./dev fuzz-parsers\b": "It needs the sanitized build. test/fuzz/parsers replays some seeds.",
    r"\./dev sanitize\b": "It builds everything again, and runs these tests.",
    r"gpu-bundle/": "It needs the bundle, which is for a machine with a GPU.",
}
