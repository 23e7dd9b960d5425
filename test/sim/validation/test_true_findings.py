"""Two of Triton's sm_90a kernels break the manual's rules, and are reported."""

import numpy as np
import pytest
from cuda_driver import Driver, DriverError
from ptx_probe import in_new_process
from references import whole_operands
from test_triton_gemm import multiply
from triton_witness import Boxes, run_witness


def f16_sums(gpu):
    """Unpacks its accumulators before the wait. ptxas adds a wait, and says so (C7517)."""
    a, b = whole_operands(64, 64, 96, np.float16)
    multiply(gpu, a, b, (64, 64, 32), HALF_SUMS=True, sm=90)


def automatic_warp_specialisation(gpu):
    """Splits the tile of A in two but not its tensor map, so its copies overlap."""
    a, b = whole_operands(256, 128, 440, np.float16)
    c = np.zeros((256, 128), np.float32)
    arguments = [Boxes(a, (128, 64)), Boxes(b.T.copy(), (128, 64)), c, *np.int32([128, 440])]
    run_witness(gpu, "specialised_box_gemm", arguments, 2, sm=90)


def finding_in(kernel):
    with Driver("sm_90") as gpu:
        try:
            kernel(gpu)
        except DriverError as error:
            return error.message
    return ""


@pytest.mark.parametrize(
    ("kernel", "finding"),
    [
        (f16_sums, "accumulator is touched"),
        (automatic_warp_specialisation, "covers the bulk write"),
    ],
)
def test_the_breach_is_reported(kernel, finding):
    assert finding in in_new_process(finding_in, kernel)
