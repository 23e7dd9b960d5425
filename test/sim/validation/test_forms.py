"""tilefuse emits only instruction forms that a witness has executed with the right result.

The simulator logs each tensor-core, asynchronous, barrier, shuffle and conversion form that it
executes. This test fills one log from the witnesses' tests and one from our graphs.
TILEFUSE_MORE_FORMS may name a further log of ours, such as the graph fuzzer's.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cuda_driver import BUILD_DIR
from cute_witness import require_nvcc
from numerics_case import write_graph
from numerics_tool import run_tool
from our_graphs import FORM_CASES

WITNESS_TESTS = sorted(
    path for name in ("triton", "cute") for path in Path(__file__).parent.glob(f"test_{name}_*.py")
)
REPORT = BUILD_DIR / "instruction-forms.txt"


def split_forms(log):
    """A wgmma reads its two operands independently, so each is a form of its own."""
    forms = set()
    # A cache hint changes no result, and nor does the order of modifiers.
    log = re.sub(r"(\.x\d(?:\.trans)?)\.m8n8", r".m8n8\1", log.replace(".L2::cache_hint", ""))
    for line in log.splitlines():
        opcode, *facts = line.split()
        if opcode.startswith("wgmma.mma_async"):
            forms |= {f"{opcode} {fact}" for fact in facts}
        else:
            forms.add(line)
    return forms


def witnessed_forms(log):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *WITNESS_TESTS]
    # Run on their own, these tests have seed 0.
    environment = os.environ | {"TILEFUSE_SIM_FORMS": str(log), "TILEFUSE_SIM_SEED": "2"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"a witness went wrong:\n{done.stdout}"
    return split_forms(log.read_text())


def forms_of(case, folder):
    """What the case executes on its own target and on sm_90a. Other tests check its results."""
    model, input_folders = write_graph(case.build(), folder)
    log = folder / "forms"
    log.touch()
    for variant in [case] if case.target == "sm_90a" else [case, case.on_hopper()]:
        artifact = variant.compile(model, folder / "model.tfx")
        for inputs in input_folders:
            words = ["run", artifact, "--inputs", inputs, "--device", "sim"]
            run_tool("tilefuse", *words, TILEFUSE_SIM_FORMS=str(log), TILEFUSE_SIM_CHECKS="off")
    forms = split_forms(log.read_text())
    shutil.rmtree(folder)
    return forms


def test_every_form_of_ours_has_a_witness(tmp_path):
    require_nvcc()
    witnessed = witnessed_forms(tmp_path / "witnessed.forms")
    ours = {form: case.name for case in FORM_CASES for form in forms_of(case, tmp_path / "case")}
    if more := os.environ.get("TILEFUSE_MORE_FORMS"):
        ours = dict.fromkeys(split_forms(Path(more).read_text()), more) | ours
    for family in (
        "mma",
        "wgmma",
        "ldmatrix",
        "cp.async.bulk",
        "mbarrier",
        "barrier",
        "shfl",
        "cvt",
    ):
        assert any(form.startswith(family + ".") for form in ours), f"no {family} was logged"

    def standing(form):
        if form not in witnessed:
            return "UNWITNESSED"
        return "emitted" if form in ours else "spare"

    REPORT.write_text("".join(f"{standing(f):12}{f}\n" for f in sorted(witnessed | set(ours))))
    missing = [f"{form} (in {ours[form]})" for form in sorted(set(ours) - witnessed)]
    if missing:
        pytest.fail("\n".join(["No outside kernel has executed:", *missing, f"See {REPORT}."]))
