"""Each check: a correct kernel is clean, and the same kernel with one flaw is reported.

A case marks the part that makes it correct as «right» or «right¦wrong». Both versions run under
seeds that order warps differently and complete copies late, early and both.
"""

import re
from dataclasses import dataclass, field

import cuda_driver as cu
import hopper_probe as hp
import pytest
from hopper_probe import CLUSTER_SYNC, bulk_load, expect, init, wait


@dataclass
class Case:
    body: str
    finding: str
    options: dict = field(default_factory=dict)
    status: int = cu.LAUNCH_FAILED

    def version(self, flawed):
        return re.sub("«([^¦»]*)¦?([^»]*)»", r"\2" if flawed else r"\1", self.body)


TWO_WARPS = {"block": 64}
WARPGROUP = {"block": 128}
TWO_BLOCKS = {"blocks": 2}
SECOND_WARP = "setp.eq.u32 %p0, %warp, 1;"
STORE = "st.shared.u32 [%slot], %t;"
LOAD = "ld.shared.u32 %r0, [%slot];"
LOAD_ACROSS_WARPS = "xor.b32 %r1, %slot, 32*4; ld.shared.u32 %r0, [%r1];"
LOAD_ACROSS_LANES = "xor.b32 %r1, %slot, 4; ld.shared.u32 %r0, [%r1];"
COPY = "cp.async.ca.shared.global [%slot], [%in], 4;"
LANDED_COPY = f"{COPY} cp.async.wait_all;"
FILL = f"{expect(128)} {bulk_load(128)}"
BULK_STORE = """@%first cp.async.bulk.global.shared::cta.bulk_group [%out], [%tile], 128;
    cp.async.bulk.commit_group;"""
BULK_WAIT = "cp.async.bulk.wait_group.read 0;"
PUBLISH = "fence.proxy.async; bar.sync 0;"
PEER = "xor.b32 %r1, %rank, 1; mapa.shared::cluster.u32 %r2, %slot, %r1;"
PEER_BARRIER = "xor.b32 %r1, %rank, 1; mapa.shared::cluster.u32 %r3, bars, %r1;"

RACES = {
    "never written": Case(f"«{STORE}» {LOAD}", "never written"),
    "one byte never written": Case(
        f"st.shared.u16 [%slot], 0; st.shared.u8 [%slot+2], 0; «st.shared.u8 [%slot+3], 0;» {LOAD}",
        "read at offset 3 finds memory that was never written",
    ),
    "atomic on memory never written": Case(
        f"«{STORE}» red.shared.add.u32 [%slot], 1;", "never written"
    ),
    "read after write": Case(
        f"{STORE} «bar.sync 0;» {LOAD_ACROSS_WARPS}", "races|never", TWO_WARPS
    ),
    "write after read": Case(
        f"{STORE} bar.sync 0; {LOAD_ACROSS_WARPS} «bar.sync 0;» {STORE}", "races", TWO_WARPS
    ),
    "write after a read that was not the last": Case(
        f"""{STORE} bar.sync 0; ld.shared.u32 %r0, [%tile]; setp.eq.u32 %p0, %warp, 2;
        @!%p0 bar.sync 1, 64; «bar.sync 0;» @%first st.shared.u32 [%tile], 1;""",
        "races",
        {"block": 96},
    ),
    "write after write": Case(
        "st.shared.u32 [%tile], «7¦%warp»;", "races with the write", TWO_WARPS
    ),
    "lanes write one word": Case("st.shared.u32 [%tile], «7¦%t»;", "races with the write"),
    "lanes share a word but not a byte": Case(
        "add.u32 %r1, %tile, %t; «¦and.b32 %r1, %r1, -2;» st.shared.u8 [%r1], %t;", "races"
    ),
    "lanes of a warp": Case(f"{STORE} «bar.warp.sync -1;» {LOAD_ACROSS_LANES}", "races"),
    "lanes of different member masks": Case(
        f"""{STORE} and.b32 %r2, %t, 1; setp.eq.u32 %p0, %r2, 0; setp.lt.u32 %p1, %t, 16;
        selp.b32 %r2, «0xffff, 0xffff0000, %p1¦0x55555555, 0xaaaaaaaa, %p0»;
        bar.warp.sync %r2; {LOAD_ACROSS_LANES}""",
        "races",
    ),
    "a wide read of narrow writes": Case(
        f"{STORE} «bar.warp.sync -1;» @%first ld.shared.v4.u32 {{%r0, %r1, %r2, %r3}}, [%tile];",
        "read at offset 4 races",
    ),
    "bar.arrive orders only what came before": Case(
        f"""{STORE} bar.sync 0; {SECOND_WARP} @%p0 bra consumer;
        «{STORE}» bar.arrive 1, 64; «¦{STORE}» ret; consumer: bar.sync 1, 64;
        {LOAD_ACROSS_WARPS}""",
        "races",
        TWO_WARPS,
    ),
    "plain read of an atomic sum": Case(
        """@%first st.shared.u32 [%tile], 0; bar.sync 0; red.shared.add.u32 [%tile], 1;
        «bar.sync 0;¦bar.warp.sync -1;» ld.shared.u32 %r0, [%tile];""",
        "races",
        TWO_WARPS,
    ),
    "one lane arrives for its warp": Case(
        f"""{init(1)} {STORE} bar.sync 0; {SECOND_WARP} @%p0 bra consumer;
        {STORE} «bar.warp.sync -1;» @%first mbarrier.arrive.shared.b64 _, [bars]; ret;
        consumer: {wait()} {LOAD_ACROSS_WARPS}""",
        "races",
        TWO_WARPS,
    ),
    "one lane waits for its warp": Case(
        f"""{init(1)} {FILL} @!%first bra skip; {wait()} skip: «bar.warp.sync -1;» {LOAD}""",
        "before any wait that covers the bulk write",
    ),
    "relaxed arrival": Case(
        f"""{init(64)} bar.sync 0; {STORE}
        mbarrier.arrive.«release¦relaxed».cta.shared.b64 _, [bars];
        {wait()} {LOAD_ACROSS_WARPS}""",
        "races",
        TWO_WARPS,
    ),
    "many readers": Case(
        f"""st.shared.u32 [%tile], 0; {CLUSTER_SYNC} mapa.shared::cluster.u32 %r2, %tile, 0;
        setp.eq.u32 %p0, %rank, 2; setp.eq.and.u32 %p0, %warp, 31, %p0;
        @!%p0 ld.shared::cluster.u32 %r0, [%r2]; «@%p0 ld.shared::cluster.u32 %r0, [%r2];»
        barrier.cluster.arrive; «¦@%p0 ld.shared::cluster.u32 %r0, [%r2];» barrier.cluster.wait;
        @%first st.shared.u8 [%tile+1], 1; {CLUSTER_SYNC}""",
        "races",
        {"block": 1024, "blocks": 3},
    ),
}


def flag(space, publish, observe):
    address = "%tile+512" if space == "shared" else "%out"
    return Case(
        f"""{STORE} @%first st.shared.u32 [%tile+512], 0; bar.sync 0; {SECOND_WARP} @%p0 bra spin;
        {STORE} bar.warp.sync -1; @!%first ret; {publish}.{space}.u32 [{address}], 1; ret;
        spin: {observe[0]}.{space}.u32 %r2, [{address}]; setp.eq.u32 %p1, %r2, 0; @%p1 bra spin;
        {observe[1]} {LOAD_ACROSS_WARPS}""",
        "races",
        TWO_WARPS,
    )


FLAGS = {
    "flag without release": flag("shared", "st.«release¦relaxed».cta", ("ld.acquire.cta", "")),
    "flag without acquire": flag("global", "st.release.cta", ("ld.«acquire¦relaxed».cta", "")),
    "flag without its first fence": flag(
        "global", "«membar.cta;» st.volatile", ("ld.volatile", "membar.cta;")
    ),
    "flag without its second fence": flag(
        "shared", "membar.cta; red.add", ("ld.volatile", "«fence.acq_rel.cta;»")
    ),
}

COPIES = {
    "cp.async used before its wait": Case(
        f"{COPY} cp.async.commit_group; cp.async.wait_group «0¦1»; {LOAD}",
        "before any wait that covers the cp.async write",
    ),
    "cp.async never committed": Case(
        f"{COPY} «cp.async.commit_group;» cp.async.wait_group 0; {LOAD}", "before any wait"
    ),
    "cp.async awaited after the barrier": Case(
        f"{COPY} «cp.async.wait_all;» bar.sync 0; cp.async.wait_all; {LOAD_ACROSS_WARPS}",
        "before any wait",
        TWO_WARPS,
    ),
    "cp.async awaited by another lane": Case(
        f"{LANDED_COPY} «bar.warp.sync -1;» {LOAD_ACROSS_LANES}", "before any wait"
    ),
    "cp.async refills a buffer being read": Case(
        f"{LANDED_COPY} bar.sync 0; {LOAD_ACROSS_WARPS} «bar.sync 0;» {COPY}",
        "races|before any wait",
        TWO_WARPS,
    ),
    "cp.async after its mbarrier arrival": Case(
        f"""{init(32)} bar.sync 0; «{COPY}»
        cp.async.mbarrier.arrive.noinc.shared.b64 [bars]; «¦{COPY}»
        {wait()} {LOAD}""",
        "before any wait",
    ),
    "bulk load used before its wait": Case(
        f"{init(1)} {FILL} bar.sync 0; «{wait()}» {LOAD} {wait()}",
        "before any wait that covers the bulk write",
    ),
    "wrong parity": Case(
        f"{init(1)} {FILL} bar.sync 0; {wait('«0¦1»')} {LOAD}", "before any wait|deadlock"
    ),
    "too few bytes expected": Case(
        f"""{init(1)} {expect("«256¦128»")} {bulk_load(128)}
        {bulk_load(128, "%tile+128")} bar.sync 0;
        {wait()} {LOAD} ld.shared.u32 %r0, [%slot+128];""",
        "before any wait",
    ),
    "bulk load refills a buffer being read": Case(
        f"""{init(1)} {FILL} bar.sync 0; {wait()} {LOAD} «bar.sync 0;» {FILL} {wait(1)}""",
        "bulk write at offset 4 races with the read",
    ),
    "store into a buffer that a bulk store reads": Case(
        f"{STORE} {PUBLISH} {BULK_STORE} «{BULK_WAIT}» bar.sync 0; {STORE} {BULK_WAIT}",
        "refills a buffer still being read by the bulk read",
    ),
    "bulk store awaited by one thread": Case(
        f"{STORE} {PUBLISH} {BULK_STORE} {BULK_WAIT} «bar.sync 0;» {STORE}", "still being read"
    ),
    "bulk store without a proxy fence": Case(
        f"{STORE} «fence.proxy.async;» bar.sync 0; {BULK_STORE} {BULK_WAIT}",
        "lacks a fence.proxy.async after the write",
    ),
    "proxy fence before the store": Case(
        f"""fence.proxy.async; {STORE} bar.sync 0; «@%first fence.proxy.async;»
        {BULK_STORE} {BULK_WAIT}""",
        "lacks a fence.proxy.async",
    ),
    "proxy fence in one writer": Case(
        f"{STORE} «¦@%first» fence.proxy.async; bar.sync 0; {BULK_STORE} {BULK_WAIT}",
        "at offset 4 lacks a fence.proxy.async",
    ),
    "proxy fence on the wrong space": Case(
        f"{STORE} fence.proxy.async.«shared::cta¦global»; bar.sync 0; {BULK_STORE} {BULK_WAIT}",
        "lacks a fence.proxy.async",
    ),
    "bulk load over unfenced stores": Case(
        f"{init(1)} {STORE} «fence.proxy.async;» bar.sync 0; {FILL} {wait()}",
        "bulk write at offset 0 lacks a fence.proxy.async",
    ),
    "exit while a bulk store reads": Case(
        f"{STORE} {PUBLISH} {BULK_STORE} «{BULK_WAIT}»", "may have exited while .* still reading"
    ),
    "exit while a bulk load writes": Case(
        f"{init(1)} {FILL} bar.sync 0; «{wait()}»", "may have exited while .* still writing"
    ),
}

ARRIVE = "@%first mbarrier.arrive.shared.b64 _, [bars];"
INVALIDATE = "@%first mbarrier.inval.shared.b64 [bars];"
MBARRIERS = {
    "mbarrier never initialised": Case(f"«{init(1)}» {ARRIVE}", "is not initialised"),
    "mbarrier initialised without a barrier": Case(
        f"{init(1)} «bar.sync 0;» {wait(1)}", "not ordered after|not initialised", TWO_WARPS
    ),
    "mbarrier reused without mbarrier.inval": Case(
        f"{init(2)} {init(1)} {ARRIVE} «{INVALIDATE}» {init(1)}", "still valid"
    ),
    "store over an mbarrier": Case(
        f"{init(1)} {ARRIVE} «{INVALIDATE}» @%first st.shared.u32 [bars+4], 0;", "still valid"
    ),
    "store between mbarrier.init and its use": Case(
        f"{init(1)} @%first st.shared.u32 [bars+4], 0; «{init(1)}» {ARRIVE}",
        "destroyed by the write",
    ),
    "mbarrier invalidated while in use": Case(
        f"{init(1)} bar.sync 0; {wait(1)} «bar.sync 0;» {INVALIDATE}", "races with the mbarrier"
    ),
    "too many arrivals": Case(
        f"{init(2)} @%first mbarrier.arrive.shared.b64 _, [bars], «2¦3»;",
        "3 arrivals with 2 pending",
    ),
    "a phase nobody waited for": Case(
        f"{init(1)} bar.sync 0; {ARRIVE} «{wait()}» {ARRIVE}", "before any wait has seen phase 0"
    ),
    "a parity that skips a phase": Case(
        f"""{init(1)} bar.sync 0; {SECOND_WARP} @%p0 bra late;
        {ARRIVE} {wait()} bar.warp.sync -1; {ARRIVE}
        @%first st.«release¦relaxed».cta.global.u32 [%out], 1; ret;
        late: ld.acquire.cta.global.u32 %r0, [%out]; setp.eq.u32 %p1, %r0, 0;
        @%p1 bra late; {wait(1)}""",
        "parity is ambiguous",
        TWO_WARPS,
    ),
    "a waiter that can be lapped": Case(
        f"{init(1)} bar.sync 0; {ARRIVE} {wait()} «bar.sync 0;» {ARRIVE}",
        "would then hang|deadlock",
        TWO_WARPS,
    ),
    "a waiter that is not lapped only by luck": Case(
        f"""{init(1)} bar.sync 0; {SECOND_WARP} @%p0 bra waiter; {ARRIVE}
        spin: ld.«acquire¦relaxed».cta.global.u32 %r0, [%out]; setp.eq.u32 %p1, %r0, 0;
        @%p1 bra spin;
        {ARRIVE} ret; waiter: {wait()} st.release.cta.global.u32 [%out], 1;""",
        "can complete phase 1 before this wait",
        TWO_WARPS,
    ),
    "noComplete completes": Case(
        f"{init('«2¦1»')} @%first mbarrier.arrive.noComplete.shared.b64 _, [bars], 1;", "noComplete"
    ),
    "missing arrival": Case(
        f"{init('«1¦2»')} bar.sync 0; {ARRIVE} {wait()}", "deadlock: phase 0 .* lacks 1 arrivals"
    ),
    "many warps loop on a missing arrival": Case(
        f"""{init("«1¦2»")} bar.sync 0; {ARRIVE} elect.sync _|%p0, -1; @!%p0 bra end;
        again: mbarrier.try_wait.parity.shared.b64 %p1, [bars], 0, 0x989680;
        @%p1 bra end; bra again; end: bar.sync 0;""",
        "deadlock: phase 0",
        {"block": 512},
    ),
    "too many bytes expected": Case(
        f"{init(1)} {expect('«128¦144»')} {bulk_load(128)} bar.sync 0; {wait()}",
        "deadlock: .* lacks 0 arrivals and 16 bytes",
    ),
}

BARRIERS = {
    "lanes go round a barrier": Case(
        f"setp.lt.u32 %p0, %t, 16; @%p0 «ret¦bra skip»; bar.sync 0; skip: {hp.SAVE}",
        "divergent barrier: the thread went round it",
    ),
    "a warp goes round a barrier": Case(
        f"{SECOND_WARP} @%p0 «ret¦bra skip»; bar.sync 0; skip: {hp.SAVE}", "went round", TWO_WARPS
    ),
    "warps at different aligned barriers": Case(
        f"{SECOND_WARP} @%p0 bra other; «barrier¦bar».sync 0; ret; other: «barrier¦bar».sync 0;",
        "divergent barrier: another warp is at barrier 0 on PTX line",
        TWO_WARPS,
    ),
    "a warp arrives twice": Case(
        f"""{SECOND_WARP} @%p0 bra consumer; bar.arrive 1, 64; «bar.sync 2, 64;»
        bar.arrive 1, 64; ret;
        consumer: bar.sync 1, 64; «bar.arrive 2, 64;» bar.sync 1, 64;""",
        "arrives at barrier 1 again",
        TWO_WARPS,
    ),
    "different thread counts": Case(
        f"""{SECOND_WARP} selp.u32 %r1, 64, «64¦96», %p0; setp.lt.u32 %p1, %warp, 2;
        @%p1 bar.sync 1, %r1;""",
        "different thread count",
        {"block": 96},
    ),
}

SPINS = {
    f"spin on {space} memory that nobody changes": Case(
        f"""st.shared.u32 [%tile], 0; bar.sync 0; {SECOND_WARP}
        «@%p0 st.volatile.{space}.u32 [{address}], 1;»
        spin: ld.volatile.{space}.u32 %r0, [{address}]; setp.eq.u32 %p1, %r0, 0; @%p1 bra spin;""",
        "deadlock: the thread spins",
        TWO_WARPS,
    )
    for space, address in [("shared", "%tile"), ("global", "%out")]
}

CLUSTERS = {
    "race between blocks": Case(
        f"""{STORE} {CLUSTER_SYNC} {PEER} ld.shared::cluster.u32 %r0, [%r2];
        «{CLUSTER_SYNC}» {STORE}
        {CLUSTER_SYNC}""",
        "races",
        TWO_BLOCKS,
    ),
    "relaxed cluster barrier": Case(
        f"""{STORE} «fence.acq_rel.cluster;» barrier.cluster.arrive.relaxed; barrier.cluster.wait;
        {PEER} ld.shared::cluster.u32 %r0, [%r2]; {CLUSTER_SYNC}""",
        "races",
        TWO_BLOCKS,
    ),
    "access to a block that has exited": Case(
        f"{STORE} {CLUSTER_SYNC} {PEER} ld.shared::cluster.u32 %r0, [%r2]; «{CLUSTER_SYNC}»",
        "exited",
        TWO_BLOCKS,
    ),
    "arrival in a block that has exited": Case(
        f"""{init(1)} {CLUSTER_SYNC} {PEER_BARRIER}
        @%first mbarrier.arrive.shared::cluster.b64 _, [%r3];
        «{wait()}»""",
        "exited",
        TWO_BLOCKS,
    ),
    "access to a block that has not started": Case(
        f"«{CLUSTER_SYNC}» {PEER} st.shared::cluster.u32 [%r2], 0; {CLUSTER_SYNC}",
        "may not have started",
        TWO_BLOCKS,
    ),
    "remote mbarrier without its fence": Case(
        f"""{init(1)} «fence.mbarrier_init.release.cluster;» barrier.cluster.arrive.relaxed;
        barrier.cluster.wait; {PEER_BARRIER} @%first mbarrier.arrive.shared::cluster.b64 _, [%r3];
        {CLUSTER_SYNC}""",
        "not ordered after the mbarrier.init",
        TWO_BLOCKS,
    ),
    "multicast refills a peer's buffer": Case(
        f"""{init(1)} {STORE} fence.proxy.async; {CLUSTER_SYNC} {LOAD}
        «{CLUSTER_SYNC}¦bar.sync 0;» {expect(128)}
        setp.eq.and.u32 %p0, %rank, 0, %first; mov.b16 %h0, 3;
        @%p0 cp.async.bulk.shared::cluster.global.{hp.MBARRIER_SIGNAL}.multicast::cluster
            [%tile], [%in], 128, [bars], %h0; {wait()}""",
        "races with the read|before any wait",
        TWO_BLOCKS,
    ),
    "two arrivals at the cluster barrier": Case(
        f"barrier.cluster.arrive; «barrier.cluster.wait;» {CLUSTER_SYNC}", "again", TWO_BLOCKS
    ),
    "cluster barrier without an arrival": Case(
        "«barrier.cluster.arrive;» barrier.cluster.wait;",
        "deadlock: the cluster barrier",
        TWO_BLOCKS,
    ),
    "another block through shared::cta": Case(
        f"{CLUSTER_SYNC} {PEER} st.shared«::cluster».u32 [%r2], 0; {CLUSTER_SYNC}",
        "only .shared::cluster can reach",
        TWO_BLOCKS,
        cu.ILLEGAL_ADDRESS,
    ),
    "a rank outside the cluster": Case(
        f"""{CLUSTER_SYNC} mapa.shared::cluster.u32 %r2, %slot, «1¦2»;
        st.shared::cluster.u32 [%r2], 0;
        {CLUSTER_SYNC}""",
        "out of bounds",
        TWO_BLOCKS,
        cu.ILLEGAL_ADDRESS,
    ),
}

# B is the first 256 bytes of the tile.
DESCRIBE = "shr.u32 %r1, %tile, 4; cvt.u64.u32 %rd0, %r1; or.b64 %rd0, %rd0, 0x1000080000;"
OPERANDS = f"{DESCRIBE} {STORE} {PUBLISH}"
FENCE = "wgmma.fence.sync.aligned;"
COMMIT = "wgmma.commit_group.sync.aligned;"
DRAIN = "wgmma.wait_group.sync.aligned 0;"


def wgmma(d="%d0, %d1, %d2, %d3", a="%a0, %a1, %a2, %a3", n=8):
    return (
        f"wgmma.mma_async.sync.aligned.m64n{n}k16.f32.f16.f16 {{{d}}}, {{{a}}}, %rd0, 1, 1, 1, 0;"
    )


BATCH = f"{FENCE} {wgmma()} {COMMIT}"
USE = "add.f32 %r0, %d2, %d2;"
SCALE = "add.f32 %d1, %d1, %d1;"
MULTIPLIES = {
    name: Case(body, finding, WARPGROUP)
    for name, (body, finding) in {
        "accumulator read in flight": (
            f"{OPERANDS} {BATCH} «{DRAIN}» {USE}",
            "accumulator is touched",
        ),
        "accumulator written in flight": (
            f"{OPERANDS} {BATCH} «{DRAIN}» mov.b32 %d3, 0;",
            "in flight",
        ),
        "accumulator read through a copy": (
            f"{OPERANDS} {BATCH} mov.b32 %r2, %d0; «{DRAIN}» add.f32 %r0, %r2, %r2;",
            "in flight",
        ),
        "newest group kept": (
            f"{OPERANDS} {BATCH} «{COMMIT}» wgmma.wait_group.sync.aligned 1; {USE}",
            "in flight",
        ),
        "multiply never committed": (
            f"{OPERANDS} {FENCE} {wgmma()} «{COMMIT}» {DRAIN} {USE}",
            "in flight",
        ),
        "A written in flight": (f"{OPERANDS} {BATCH} «{DRAIN}» mov.b32 %a1, 0;", "register of A"),
        "accumulator used as A": (
            f"""{OPERANDS} {BATCH} «{DRAIN}» {FENCE}
        {wgmma("%d4, %d5, %d6, %d7", "%d0, %d1, %d2, %d3")}
            {COMMIT} {DRAIN}""",
            "in flight",
        ),
        "no first wgmma.fence": (f"{OPERANDS} «{FENCE}» {wgmma()} {COMMIT} {DRAIN}", "first wgmma"),
        "accumulator changed after the fence": (
            f"{OPERANDS} «{SCALE}» {FENCE} «¦{SCALE}» {wgmma()} {COMMIT} {DRAIN}",
            "no wgmma.fence follows",
        ),
        "accumulator read and reused without a fence": (
            f"{OPERANDS} {BATCH} {DRAIN} {USE} «{FENCE}» {wgmma()} {COMMIT} {DRAIN}",
            "no wgmma.fence follows",
        ),
        "wgmma without a proxy fence": (
            f"{DESCRIBE} {STORE} «fence.proxy.async;» bar.sync 0; {BATCH} {DRAIN}",
            "wgmma read at offset 0 lacks a fence.proxy.async",
        ),
        "wgmma needs no proxy fence after cp.async, only the wait": (
            f"{DESCRIBE} {COPY} «cp.async.wait_all;» bar.sync 0; {BATCH} {DRAIN}",
            "before any wait",
        ),
        "operand refilled in flight": (
            f"{OPERANDS} {BATCH} «{DRAIN}» bar.sync 0; {COPY} {DRAIN}",
            "refills a buffer still being read by the wgmma read",
        ),
        "one warp's wait covers its warpgroup": (
            f"{OPERANDS} {BATCH} «{DRAIN}» @%first st.shared.u32 [%tile], 1; {DRAIN}",
            "still being read|wgmma read at offset 0 races",
        ),
        "a warp skips a wgmma": (
            f"{OPERANDS} «¦{SECOND_WARP} @%p0 ret;» {BATCH} {DRAIN}",
            "deadlock: not every warp",
        ),
        "warps give different descriptors": (
            f"{OPERANDS} «¦{SECOND_WARP} @%p0 add.u64 %rd0, %rd0, 1;» {BATCH} {DRAIN}",
            "different wgmma or descriptor",
        ),
    }.items()
}
MULTIPLIES["another warpgroup still reads"] = Case(
    f"{OPERANDS} {BATCH} {DRAIN} «bar.sync 0;» @%first st.shared.u32 [%tile], 1;",
    "still being read|races",
    {"block": 256},
)
MULTIPLIES["descriptor out of range"] = Case(
    f"{OPERANDS} «¦add.u64 %rd0, %rd0, 4096;» {BATCH} {DRAIN}",
    "out of bounds",
    WARPGROUP,
    cu.ILLEGAL_ADDRESS,
)


def roles(
    producer, consumer, finding, directives=".maxntid 384 .minnctapersm 1", status=cu.LAUNCH_FAILED
):
    body = f"""setp.lt.u32 %p0, %warp, 4; @%p0 bra producer;
        setmaxnreg.inc.sync.aligned.u32 {consumer}; ret;
        producer: {producer}"""
    return Case(body, finding, {"block": 384, "directives": directives}, status)


RELEASE = "setmaxnreg.dec.sync.aligned.u32"
REGISTERS = {
    "registers past the block's": roles(f"{RELEASE} 40;", "«232¦240»", "of the block's 64512"),
    "registers never released": roles(f"«{RELEASE} 24;»", 240, "deadlock: setmaxnreg"),
    "registers past .maxnreg": roles(
        f"{RELEASE} 32;", "«176¦184»", "block's 49152", ".maxnreg 128"
    ),
    "a decrease that increases": roles(
        f"{RELEASE} «40¦176»;", 232, "cannot decrease from 168", status=cu.ILLEGAL_INSTRUCTION
    ),
    "part of a warpgroup resizes": roles(
        f"«¦setp.eq.u32 %p1, %warp, 3; @%p1 ret;» {RELEASE} 24;",
        176,
        "warp 3 of the same warpgroup",
    ),
}

CASES = RACES | FLAGS | COPIES | MBARRIERS | BARRIERS | SPINS | CLUSTERS | MULTIPLIES | REGISTERS
PLACE = r"PTX line \d+, block \(\d,0,0\), thread \(\d+,0,0\)"


@pytest.mark.parametrize("name", CASES)
def test_only_the_flawed_kernel_is_reported(name):
    case = CASES[name]
    bodies = [case.version(flawed=False), case.version(flawed=True)]
    clean, flawed = hp.outcomes(bodies, range(6), **case.options)
    assert set(clean) == {(0, "")}
    for status, message in flawed:
        assert re.match(f"kernel probe, {PLACE}: .*({case.finding})", message)
        assert status == case.status


def test_a_race_names_both_sides():
    write, read = "@%first st.shared.u32 [%tile+8], 1;", "@%p0 ld.shared.u32 %r0, [%tile+8];"
    body = f"{write}\nsetp.eq.u32 %p0, %t, 5;\n{read}"
    line = hp.module(body).splitlines().index(write) + 1
    assert hp.outcome(body)[1] == (
        f"kernel probe, PTX line {line + 2}, block (0,0,0), thread (5,0,0): "
        f"shared read at offset 8 races with the write at PTX line {line}, "
        f"block (0,0,0), thread (0,0,0): {read}"
    )


def test_turning_checks_off_lets_a_race_run(newest_gpu):
    with hp.settings(newest_gpu, seed=0, checks=False):
        out = hp.run(newest_gpu, RACES["lanes of a warp"].version(flawed=True) + hp.SAVE)
    assert out.tolist() == [t ^ 1 for t in range(32)]
