"""The JIT shares a process with others. Each test has a new one."""

import os
import re
import subprocess
import sys
from pathlib import Path

import onnx
import onnx.parser
import pytest
from jit_api import BUILD_DIR, LIBRARY, compile_with_tool

SINE = """<ir_version: 10, opset_import: ["": 23]>
    main (float[4] x) => (float[4] y) <float[4] w = {1, 2, 3, 7}, float three = {3}>
    { third = Div(w, three) s = Sin(x) y = Mul(s, third) }"""


@pytest.fixture
def model(tmp_path):
    onnx.save(onnx.parser.parse_model(SINE), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def run_python(code, model, **env):
    """`code` leaves its artifact in `result`."""
    start = f"import ctypes, os, sys\nfrom jit_api import *\nmodel = Path({str(model)!r})\n"
    done = subprocess.run(
        [sys.executable, "-c", f"{start}{code}\nsys.stdout.buffer.write(result)"],
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parent)} | env,
        capture_output=True,
        timeout=120,
    )
    assert (done.returncode, done.stderr.decode()) == (0, "")
    return done.stdout


def list_symbols(which):
    listing = subprocess.check_output(["nm", "-DC", which, "-j", LIBRARY], text=True)
    return listing.splitlines()


def test_exports_its_header_and_imports_no_llvm():
    header = (Path(__file__).parents[2] / "jit/include/tilefuse/jit.h").read_text()
    declared = re.findall(r"^TILEFUSE_API [^(]*?(tilefuse_\w+)\(", header, re.M)
    assert sorted(list_symbols("--defined-only")) == sorted(declared)
    needs = subprocess.check_output(["readelf", "-d", LIBRARY], text=True).splitlines()
    imports = list_symbols("--undefined-only") + [line for line in needs if "NEEDED" in line]
    assert not [name for name in imports if re.search("llvm|mlir|protobuf", name, re.I)]


def test_no_empty_function_hides_an_unwind_entry():
    """A failed allocation must be able to unwind through every function."""
    listing = subprocess.check_output(["readelf", "--debug-dump=frames", LIBRARY], text=True)
    starts = re.findall(r" FDE cie=\w+ pc=(\w+)", listing)
    assert len(starts) == len(set(starts)) > 1000


def find_shared_llvm():
    (folder,) = re.findall(r"^LLVM_DIR:\w+=(.*)", (BUILD_DIR / "CMakeCache.txt").read_text(), re.M)
    return min(Path(folder).parents[1].glob("libLLVM*.so*"))


@pytest.mark.parametrize("first", ["theirs", "ours"])
def test_beside_a_shared_llvm_and_protobuf(first, model):
    code = f"""
if {first == "ours"}:
    ctypes.CDLL(str(LIBRARY), os.RTLD_GLOBAL)
    compile_model(model)
llvm = ctypes.CDLL({str(find_shared_llvm())!r}, os.RTLD_GLOBAL)
sys.setdlopenflags(os.RTLD_GLOBAL | os.RTLD_NOW)
import onnx
onnx.checker.check_model(str(model))
for part in ("TargetInfo", "Target", "TargetMC", "AsmPrinter"):
    getattr(llvm, "LLVMInitializeNVPTX" + part)()
# Our LLVM would print if this reached it.
words = (ctypes.c_char_p * 2)(b"host", b"-print-after-all")
llvm.LLVMParseCommandLineOptions(2, words, b"")

result = compile_model(onnx.load(model).SerializeToString())

onnx.checker.check_model(str(model))
llvm.LLVMModuleCreateWithName.restype = ctypes.c_void_p
llvm.LLVMPrintModuleToString.restype = ctypes.c_char_p
module = ctypes.c_void_p(llvm.LLVMModuleCreateWithName(b"theirs"))
assert b"theirs" in llvm.LLVMPrintModuleToString(module)
"""
    assert run_python(code, model) == compile_with_tool(model, "--target=sm_80")


@pytest.mark.parametrize(("arch", "target"), [("sm_89", "sm_89"), ("sm_90", "sm_90a")])
def test_no_target_means_the_devices(arch, target, model):
    code = "result = compile_model(model, targets=None, device=SIMULATOR)"
    artifact = run_python(code, model, TILEFUSE_SIM_ARCH=arch)
    assert artifact == compile_with_tool(model, "--target", target)


def test_callers_rounding_does_not_reach_constants(model):
    code = """
libm, toward_zero = ctypes.CDLL("libm.so.6"), 0xC00
libm.fesetround(toward_zero)
result = compile_model(model)
assert libm.fegetround() == toward_zero
"""
    assert run_python(code, model) == compile_with_tool(model, "--target=sm_80")


@pytest.mark.unsanitized("its shadow memory breaks a limit on the address space")
def test_out_of_memory_is_a_status_and_the_next_compile_works(model):
    """The sparse weights can be mapped within the limit, but not copied as well."""
    code = """
import resource
load()
resource.setrlimit(resource.RLIMIT_AS, (5 << 29, 5 << 29))
with open(model.with_name("weights.bin"), "wb") as file:
    file.write(b"uneven")
    file.truncate(1_200_000_000)
try:
    compile_model(model.with_name("large.onnx"))
except Refusal as refusal:
    assert (refusal.status, refusal.text) == (OUT_OF_MEMORY, "out of host memory"), refusal
else:
    sys.exit("it fitted")
os.unlink(model.with_name("weights.bin"))
result = compile_model(model)
"""
    large = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 23]>
        main (float[1] x) => (float[n] y) { y = Add(x, w) }""")
    weights = large.graph.initializer.add(name="w", dims=[300_000_000], data_type=1)
    weights.data_location = onnx.TensorProto.EXTERNAL
    weights.external_data.add(key="location", value="weights.bin")
    model.with_name("large.onnx").write_bytes(large.SerializeToString())
    assert run_python(code, model) == compile_with_tool(model, "--target=sm_80")
