"""The two files of NVIDIA's toolkit that a kernel uses. JAX's CUDA plugin brings both."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from jax._src.lib import cuda_path  # Where XLA takes its own from. Nothing public says.

from jaxsim._base.cache import cached
from jaxsim._compiler.gpu.driver import DeviceError


def _find(inside: str) -> Path | None:
    on_path = (found := shutil.which("ptxas")) and Path(found).resolve().parents[1]
    roots = cuda_path, os.environ.get("CUDA_HOME"), on_path, "/usr/local/cuda"
    return next((file for root in roots if root and (file := Path(root, inside)).is_file()), None)


def ptxas() -> Path | None:
    return _find("bin/ptxas")


def libdevice() -> bytes:
    """NVIDIA's libm, as LLVM bitcode."""
    if (file := _find("nvvm/libdevice/libdevice.10.bc")) is None:
        raise DeviceError("NVIDIA's libdevice is not found: set CUDA_HOME to its toolkit")
    return file.read_bytes()


class Cubin(NamedTuple):
    """Machine code for one generation of GPUs."""

    image: bytes
    report: str  # What ptxas says of its registers and spills.


def assemble(ptx: str, capability: str) -> Cubin:
    """For a compute capability such as "8.9". It takes long, so it is kept on disk.

    The driver's own linker would treat the functions as relocatable, which makes them slower.
    """
    if (program := ptxas()) is None:
        raise DeviceError("ptxas is not found: install nvidia-cuda-nvcc-cu12")
    chip = f"sm_{capability.replace('.', '')}"

    def run(*arguments: str | Path) -> str:
        try:
            done = subprocess.run([program, *arguments], capture_output=True, text=True)
        except OSError as error:
            raise DeviceError(f"{program} cannot be run: {error.strerror}") from error
        if done.returncode:
            raise DeviceError(f"ptxas failed: {done.stderr.strip()[:200] or done.returncode}")
        return done.stdout + done.stderr

    def make() -> Cubin:
        with tempfile.TemporaryDirectory(prefix="jaxsim-") as folder:
            source, target = Path(folder, "kernel.ptx"), Path(folder, "kernel.cubin")
            source.write_text(ptx)
            report = run("--verbose", "--gpu-name", chip, "--output-file", target, source)
            return Cubin(target.read_bytes(), report)

    return cached(f"{hashlib.sha256(ptx.encode()).hexdigest()} {chip} {run('--version')}", make)
