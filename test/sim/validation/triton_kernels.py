"""Triton kernels whose PTX serves as an outside witness of the simulator."""

import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def tile_offsets(rows, columns, row_count, column_count, TRANSPOSED: tl.constexpr):
    if TRANSPOSED:
        offsets = rows[:, None] + columns[None, :] * row_count
    else:
        offsets = rows[:, None] * column_count + columns[None, :]
    return offsets


@triton.jit
def gemm(
    a,
    b,
    c,
    m,
    n,
    k,
    TILE_M: tl.constexpr,
    TILE_N: tl.constexpr,
    TILE_K: tl.constexpr,
    TRANSPOSE_A: tl.constexpr = False,
    TRANSPOSE_B: tl.constexpr = False,
    MASKED: tl.constexpr = False,
    PRECISION: tl.constexpr = "tf32",
    HALF_SUMS: tl.constexpr = False,
):
    rows = tl.program_id(0) * TILE_M + tl.arange(0, TILE_M)
    columns = tl.program_id(1) * TILE_N + tl.arange(0, TILE_N)
    total = tl.zeros((TILE_M, TILE_N), tl.float16 if HALF_SUMS else c.dtype.element_ty)
    for start in range(0, k, TILE_K):
        depth = start + tl.arange(0, TILE_K)
        a_tile = a + tile_offsets(rows, depth, m, k, TRANSPOSE_A)
        b_tile = b + tile_offsets(depth, columns, k, n, TRANSPOSE_B)
        if MASKED:
            left = tl.load(a_tile, (rows[:, None] < m) & (depth[None, :] < k), 0.0)
            right = tl.load(b_tile, (depth[:, None] < k) & (columns[None, :] < n), 0.0)
        else:
            left = tl.load(a_tile)
            right = tl.load(b_tile)
        total = tl.dot(left, right, total, input_precision=PRECISION, out_dtype=total.dtype)
    inside = (rows[:, None] < m) & (columns[None, :] < n)
    tl.store(c + tile_offsets(rows, columns, m, n, False), total, inside)


@triton.jit
def softmax(x, y, n, WIDTH: tl.constexpr):
    lanes = tl.arange(0, WIDTH)
    at = tl.program_id(0) * n + lanes
    scores = tl.load(x + at, lanes < n, float("-inf")).to(tl.float32)
    weights = tl.exp(scores - tl.max(scores))
    tl.store(y + at, weights / tl.sum(weights), lanes < n)


@triton.jit
def layer_norm(x, gain, bias, y, n, epsilon, WIDTH: tl.constexpr):
    lanes = tl.arange(0, WIDTH)
    live = lanes < n
    at = tl.program_id(0) * n + lanes
    values = tl.load(x + at, live, 0.0).to(tl.float32)
    centred = tl.where(live, values - tl.sum(values) / n, 0.0)
    scaled = centred * tl.rsqrt(tl.sum(centred * centred) / n + epsilon)
    tl.store(y + at, scaled * tl.load(gain + lanes, live) + tl.load(bias + lanes, live), live)


@triton.jit
def causal_attention(q, k, v, out, length, scale, HEAD: tl.constexpr, TILE: tl.constexpr):
    head = tl.program_id(1) * length * HEAD
    queries = tl.program_id(0) * TILE + tl.arange(0, TILE)
    features = tl.arange(0, HEAD)
    query_offsets = head + queries[:, None] * HEAD + features[None, :]
    query = tl.load(q + query_offsets)
    peak = tl.full((TILE,), float("-inf"), tl.float32)
    mass = tl.zeros((TILE,), tl.float32)
    total = tl.zeros((TILE, HEAD), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * TILE, TILE):
        keys = start + tl.arange(0, TILE)
        key_offsets = head + keys[:, None] * HEAD + features[None, :]
        scores = tl.dot(query, tl.trans(tl.load(k + key_offsets))) * scale
        scores = tl.where(keys[None, :] <= queries[:, None], scores, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp(scores - new_peak[:, None])
        decay = tl.exp(peak - new_peak)
        mass = mass * decay + tl.sum(weights, 1)
        total = tl.dot(weights.to(tl.float16), tl.load(v + key_offsets), total * decay[:, None])
        peak = new_peak
    tl.store(out + query_offsets, total / mass[:, None])


@triton.jit
def convert(x, y, WIDTH: tl.constexpr, ROUNDING: tl.constexpr = None):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    tl.store(y + at, tl.load(x + at).to(y.dtype.element_ty, fp_downcast_rounding=ROUNDING))


@triton.jit
def divide(a, b, quotient, remainder, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    tl.store(quotient + at, tl.load(a + at) // tl.load(b + at))
    tl.store(remainder + at, tl.load(a + at) % tl.load(b + at))


@triton.jit
def library_function(x, y, NAME: tl.constexpr, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    tl.store(y + at, getattr(libdevice, NAME)(tl.load(x + at)))


@triton.jit
def half_arithmetic(a, b, out, WIDTH: tl.constexpr):
    at = tl.arange(0, WIDTH)
    left = tl.load(a + at)
    right = tl.load(b + at)
    tl.store(out + at, left + right)
    tl.store(out + WIDTH + at, left * right)
    tl.store(out + 2 * WIDTH + at, tl.where(left < right, left, right))


@triton.jit
def scan_and_reduce(x, sums, extremes, histogram, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    values = tl.load(x + at)
    tl.store(sums + at, tl.cumsum(values))
    tl.atomic_min(extremes, tl.min(values))
    tl.atomic_max(extremes + 1, tl.max(values))
    tl.atomic_add(extremes + 2, tl.sum(values))
    tl.atomic_add(histogram + tl.arange(0, 32), tl.histogram(values & 31, 32))


@triton.jit
def gather(x, indices, y, WIDTH: tl.constexpr):
    at = tl.arange(0, WIDTH)
    tl.store(y + at, tl.gather(tl.load(x + at), tl.load(indices + at), 0))


@triton.jit
def box_gemm(a, b, c, k, TRANSPOSE_B: tl.constexpr):
    TILE_M: tl.constexpr = c.block_shape[0]
    TILE_N: tl.constexpr = c.block_shape[1]
    TILE_K: tl.constexpr = a.block_shape[1]
    row = tl.program_id(0) * TILE_M
    column = tl.program_id(1) * TILE_N
    total = tl.zeros((TILE_M, TILE_N), tl.int32 if a.dtype == tl.int8 else tl.float32)
    for start in range(0, k, TILE_K):
        left = a.load([row, start])
        right = b.load([column, start]).T if TRANSPOSE_B else b.load([start, column])
        total = tl.dot(left, right, total, out_dtype=total.dtype)
    c.store([row, column], total.to(c.dtype))


@triton.jit
def specialised_box_gemm(a, b, c, n, k):
    TILE_M: tl.constexpr = a.block_shape[0]
    TILE_N: tl.constexpr = b.block_shape[0]
    row = tl.program_id(0) * TILE_M
    column = tl.program_id(1) * TILE_N
    total = tl.zeros((TILE_M, TILE_N), tl.float32)
    for start in tl.range(0, k, a.block_shape[1], warp_specialize=True):
        total = tl.dot(a.load([row, start]), b.load([column, start]).T, total)
    rows = row + tl.arange(0, TILE_M)
    columns = column + tl.arange(0, TILE_N)
    tl.store(c + rows[:, None] * n + columns[None, :], total)


@triton.jit
def persistent_box_gemm(a, b, c, m, n, k):
    TILE_M: tl.constexpr = c.block_shape[0]
    TILE_N: tl.constexpr = c.block_shape[1]
    across = tl.cdiv(n, TILE_N)
    for tile in range(tl.program_id(0), tl.cdiv(m, TILE_M) * across, tl.num_programs(0)):
        row = tile // across * TILE_M
        column = tile % across * TILE_N
        total = tl.zeros((TILE_M, TILE_N), tl.float32)
        for start in range(0, k, a.block_shape[1]):
            total = tl.dot(a.load([row, start]), b.load([column, start]).T, total)
        c.store([row, column], total.to(c.dtype))


@triton.jit
def box_attention(q, k, v, out, length, scale):
    QUERIES: tl.constexpr = q.block_shape[1]
    KEYS: tl.constexpr = k.block_shape[1]
    HEAD: tl.constexpr = q.block_shape[2]
    head = tl.program_id(1)
    first = tl.program_id(0) * QUERIES
    query = q.load([head, first, 0]).reshape(QUERIES, HEAD)
    peak = tl.full((QUERIES,), float("-inf"), tl.float32)
    mass = tl.zeros((QUERIES,), tl.float32)
    total = tl.zeros((QUERIES, HEAD), tl.float32)
    for start in range(0, length, KEYS):
        scores = tl.dot(query, k.load([head, start, 0]).reshape(KEYS, HEAD).T) * scale
        scores = tl.where(start + tl.arange(0, KEYS)[None, :] < length, scores, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp(scores - new_peak[:, None])
        decay = tl.exp(peak - new_peak)
        mass = mass * decay + tl.sum(weights, 1)
        values = v.load([head, start, 0]).reshape(KEYS, HEAD)
        total = tl.dot(weights.to(v.dtype), values, total * decay[:, None])
        peak = new_peak
    out.store([head, first, 0], (total / mass[:, None]).to(out.dtype).reshape(1, QUERIES, HEAD))


@triton.jit
def shift_box(x, plain, y, row, column):
    """Reads one box to plain memory, and writes it, doubled, to the same place in `y`."""
    box = x.load([row, column])
    rows = tl.arange(0, x.block_shape[0])[:, None]
    tl.store(plain + rows * x.block_shape[1] + tl.arange(0, x.block_shape[1])[None, :], box)
    y.store([row, column], box + box)


@triton.jit
def convert_to_each(x, f16, bf16, f32, i32, i64):
    at = tl.arange(0, 256)
    values = tl.load(x + at)
    tl.store(f16 + at, values.to(tl.float16))
    tl.store(bf16 + at, values.to(tl.bfloat16))
    tl.store(f32 + at, values.to(tl.float32))
    tl.store(i32 + at, values.to(tl.int32))
    tl.store(i64 + at, values.to(tl.int64))
