"""Fits scenes to real measurements, and prints each figure beside its target.

    python -m bench.measured [--samples FOLDER] [ball] [strings] [arm] [double] [cube]

It exits with 1 if a target is missed. docs/measured.md gives the methods and the sources.

The folder of data holds these files, made from those sources:

- `thrown-ball/data2_avimeca3.txt`: from `tests/csv/`, unchanged.
- `string-pendulum/length-1137mm.csv`, `length-0870mm.csv` and `length-0641mm.csv`: `t`, and `x`,
  `y` in metres from the pivot, from `tracker/pendulum_length1.trk`, `3` and `5`, with each
  project's origin and scale.
- `string-pendulum/mass-1012g.csv` and `long-decay.csv`: `data/q4b_data5.csv` and
  `data/q2_data.csv`, unchanged. `X` is the time and `Y` the angle.
- `arm-pendulum/single.csv` and `double.csv`: `t`, and for each arm `thetaN` from straight up and
  `omegaN`. They are the fitted pieces in `ParameterEstimation/`, joined, at every tenth sample.
- `cube-toss/toss-000.csv` to `toss-540.csv`: `t`, `qw` to `qz`, `x` to `z`, `wx` to `wz` in the
  body's frame, and `vx` to `vz`, for every tenth toss of `assets/contactnets_cube/`.
"""

import argparse
import sys
import warnings
from pathlib import Path

import jaxsim
from bench.measured import SAMPLES, cube, smooth

CASES = {
    "ball": ("thrown-ball", smooth.thrown_ball),
    "strings": ("string-pendulum", smooth.string_pendulums),
    "arm": ("arm-pendulum", smooth.single_arm),
    "double": ("arm-pendulum", smooth.double_arm),
    "cube": ("cube-toss", cube.tosses),
}


def main(words: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; by default all")
    parser.add_argument("--samples", type=Path, default=SAMPLES, help="the folder of data")
    parser.add_argument("--warnings", action="store_true", help="show what each fit warns of")
    arguments = parser.parse_args(words)
    for name in (names := arguments.cases or list(CASES)):
        if name not in CASES:
            parser.error(f"no case named {name!r}. Use any of {', '.join(CASES)}.")
        if not (folder := arguments.samples / CASES[name][0]).is_dir():
            parser.error(f"{folder} is missing. Give the folder of data as --samples.")
    if not arguments.warnings:
        warnings.simplefilter("ignore", UserWarning)

    missed = 0
    for name in names:
        folder, measure = CASES[name]
        print(name, flush=True)
        for label, value, target, is_met in measure(arguments.samples / folder):
            verdict = ("met" if is_met else "MISSED") if target else ""
            print(f"  {label:46}{value:24}{target:18}{verdict}".rstrip(), flush=True)
            missed += not is_met
    return int(missed > 0)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, jaxsim.SceneError) as error:  # Status 1 is for a missed target.
        print(error, file=sys.stderr)
        sys.exit(2)
