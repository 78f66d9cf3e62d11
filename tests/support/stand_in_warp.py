"""A GPU's warp on an x86 CPU. It runs the LLVM assembly from which a kernel's PTX was made.

Each thread has a stack of its own. It runs until its next vote, and then hands over to the next
thread. So threads sit out the branches that others want, as on a GPU.
"""

import ctypes
import functools
import itertools
import re

import llvmlite.binding as llvm
import numpy as np

from jaxsim._compiler import machine
from jaxsim._compiler.gpu.ptx import WARP

_STACK_WORDS = 2**20
_SAVED = ("rbx", "rbp", "r12", "r13", "r14", "r15")  # The registers that a callee must keep.
_SWITCH = "; ".join(
    [
        *(f"pushq %{x}" for x in _SAVED),
        "movq %rsp, (%rdi); movq (%rsi), %rsp",
        *(f"popq %{x}" for x in reversed(_SAVED)),
        "retq",
    ]
)


class _Warp(ctypes.Structure):
    """The global `@warp`. Threads take their turns from `last` down to `first`."""

    _fields_ = (
        *((x, ctypes.c_uint64) for x in ("pointers", "scratch", "scenes", "caller")),
        ("stacks", ctypes.c_uint64 * WARP),
        *((x, ctypes.c_int32) for x in ("tid", "ctaid", "nctaid", "first", "last", "site")),
        *((x, ctypes.c_bool) for x in ("ballot", "verdict", "has_ended")),
    )


_TURNS = f"""
@warp = global [{ctypes.sizeof(_Warp)} x i8] zeroinitializer, align 8

define internal void @switch(ptr, ptr) naked noinline {{
  call void asm sideeffect "{_SWITCH}", ""()
  unreachable
}}

define void @run() {{
  %lane = load i32, ptr warp.tid
  %stack = getelementptr i64, ptr warp.stacks, i32 %lane
  call void @switch(ptr warp.caller, ptr %stack)
  ret void
}}

define void @thread() {{
  %pointers = load ptr, ptr warp.pointers
  %scratch = load ptr addrspace(1), ptr warp.scratch
  %scenes = load i64, ptr warp.scenes
  call void @kernel(ptr %pointers, ptr addrspace(1) %scratch, i64 %scenes)
  call i1 @vote(i32 0, i1 0)  ; All must come to the end together.
  store i1 1, ptr warp.has_ended
  call void @switch(ptr warp.stacks, ptr warp.caller)
  unreachable
}}

define internal i1 @vote(i32 %site, i1 %own) {{
  %lane = load i32, ptr warp.tid
  %first = load i32, ptr warp.first
  %last = load i32, ptr warp.last
  %opens = icmp eq i32 %lane, %last
  %closes = icmp eq i32 %lane, %first
  %earlier = load i32, ptr warp.site
  store i32 %site, ptr warp.site
  %is_same = icmp eq i32 %site, %earlier
  %is_in_step = or i1 %opens, %is_same
  br i1 %is_in_step, label %count, label %parted
parted:
  call void @switch(ptr warp.stacks, ptr warp.caller)
  unreachable
count:
  %others = load i1, ptr warp.ballot
  %any = or i1 %own, %others
  %ballot = select i1 %closes, i1 0, i1 %any
  store i1 %ballot, ptr warp.ballot
  %old = load i1, ptr warp.verdict
  %new = select i1 %closes, i1 %any, i1 %old
  store i1 %new, ptr warp.verdict
  %below = sub i32 %lane, 1
  %next = select i1 %closes, i32 %last, i32 %below
  store i32 %next, ptr warp.tid
  %from = getelementptr i64, ptr warp.stacks, i32 %lane
  %to = getelementptr i64, ptr warp.stacks, i32 %next
  call void @switch(ptr %from, ptr %to)
  %verdict = load i1, ptr warp.verdict
  ret i1 %verdict
}}
"""
_MASKED_STORES = "".join(
    f"""define internal void @store.{bits}(i1 %runs, ptr addrspace(1) %at, i{max(bits, 16)} %x) {{
  br i1 %runs, label %store, label %end
store:
  %own = {"trunc i16" if bits == 8 else f"bitcast i{bits}"} %x to i{bits}
  store i{bits} %own, ptr addrspace(1) %at
  br label %end
end:
  ret void
}}
"""
    for bits in (8, 16, 32, 64)
)
_ESTIMATES = "".join(
    f"define internal float @{name}({given}) {{\n{steps}\nret float %y\n}}\n"
    for name, given, steps in [
        ("rcp.approx.ftz.f", "float %x", "%y = fdiv float 1.0, %x"),
        ("div.full", "float %a, float %b", "%y = fdiv float %a, %b"),
        ("sqrt.approx.f", "float %x", "%y = call float @llvm.sqrt.f32(float %x)"),
        (
            "rsqrt.approx.ftz.f",
            "float %x",
            "%root = call float @sqrt.approx.f(float %x)\n%y = fdiv float 1.0, %root",
        ),
    ]
)


def _for_the_cpu(assembly):
    def field(name):
        return f"getelementptr (i8, ptr @warp, i64 {getattr(_Warp, name[1]).offset})"

    sites = itertools.count(1)
    text = assembly + _TURNS + _MASKED_STORES + _ESTIMATES
    for old, new in [
        (r"target triple.*|declare .*@llvm\.nvvm.*|ptx_kernel|byval\(.*?\)", ""),
        (r"call i32 @llvm\.nvvm\.read\.ptx\.sreg\.(\w+)\.x\(\)", r"load i32, ptr warp.\1"),
        (r"call void asm .*st\.global\.b(\d+) .*?\(", r"call void @store.\1("),
        (rf"@llvm\.nvvm\.vote\.any\.sync\(i32 {2**WARP - 1}", lambda _: f"@vote(i32 {next(sites)}"),
        (r"@llvm\.nvvm\.|@__nv_", "@"),
        (r"\bwarp\.(\w+)", field),
    ]:
        text = re.sub(old, new, text)
    return text


@functools.cache
def warp_of(assembly):
    """A function of the kernel's parameters and a block's place in the grid, which runs it."""
    llvm.initialize_native_asmparser()
    target = machine.this_processor().target(optimised=False)
    code = target.emit_object(llvm.parse_assembly(_for_the_cpu(assembly)))
    start, engine = machine.loaded("run", object_files=[code])
    state = ctypes.cast(engine.get_global_value_address("warp"), ctypes.POINTER(_Warp))

    def run(pointers, scratch, scenes, block, blocks, first=0, last=WARP - 1):
        """Only the threads from `first` to `last` take part."""
        # A stack begins as if `switch` had left it, just before a call of `thread`.
        stacks = np.empty((WARP, _STACK_WORDS), np.uint64)
        stacks[:, -2] = engine.get_function_address("thread")
        tops = tuple(own[-2 - len(_SAVED) :].ctypes.data for own in stacks)
        state[0] = _Warp(pointers, scratch, scenes, 0, tops, last, block, blocks, first, last)
        ctypes.CFUNCTYPE(None)(start)()
        assert state[0].has_ended, "threads wait at different votes, which would hang a GPU"

    return run
