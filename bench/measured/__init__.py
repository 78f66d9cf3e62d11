"""Fits to real measurements, through the public interface alone."""

from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
SCENES = ROOT / "scenes" / "measured"
SAMPLES = ROOT.parent / "shared" / "samples" / "measured"


class Figure(NamedTuple):
    label: str
    value: str
    target: str = ""
    is_met: bool = True


def at_most(label: str, value: float, limit: float, unit: str) -> Figure:
    return Figure(label, f"{value:.3g} {unit}", f"at most {limit:.3g}", bool(value <= limit))


def near(label: str, value: float, reference: float, margin: float, unit: str) -> Figure:
    target = f"{reference:.4g} ± {margin:.2g}"
    return Figure(label, f"{value:.4g} {unit}", target, bool(abs(value - reference) <= margin))
