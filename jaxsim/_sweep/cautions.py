"""A sweep's warnings: of runs that will not be as asked, and of those that cannot be trusted."""

from __future__ import annotations

from collections.abc import Mapping

from jaxsim._base.errors import warn_caller
from jaxsim._loaded.adjustments import find_adjustments
from jaxsim._sweep.grid import Grid
from jaxsim._sweep.plan import Plan


def warn_of_changes(plan: Plan, grid: Grid) -> None:
    scene, schedule = plan.scene, plan.schedule
    if schedule.every is not None and schedule.every > schedule.longest > 0:
        lost = f"a run has {schedule.longest} steps, so only its start is sampled"
        warn_caller(f"{scene.source}: record_every is {schedule.every} and {lost}.")
    for own in find_adjustments(scene, grid.size, lambda runs: grid.at(grid.indices(runs))):
        share = f"in {own.runs:,} of {grid.size:,} runs"
        warn_caller(f"{scene.source}: with {own.values}, {own.warning} ({share})")


def warn_of_statuses(counts: Mapping[str, int], runs: int) -> None:
    """`counts` are of the runs that have numbers, and a status other than ok."""
    if counts:
        reasons = "; ".join(f"{count:,} {status}" for status, count in counts.items())
        share = f"{sum(counts.values()):,} of {runs:,} runs" if runs > 1 else "the run"
        reasons = reasons if runs > 1 else next(iter(counts))
        warn_caller(f"{share} cannot be trusted: {reasons}. See `status`.", RuntimeWarning)
