"""Each limit refuses what is just past it, before anything compiles. The benchmark times them."""

import pytest
from rigs import ROOT

from bench.refusals import CASES
from jaxsim import SceneError
from jaxsim._formats import limits
from jaxsim._runtime import kernels

# Other cases meet the same limits, and these take seconds to write.
SLOW = ("Rig bodies, in the fullest file", "archive members", "archive size", "table cells")


@pytest.mark.parametrize("name", [name for name in CASES if name not in SLOW])
def test_input_past_a_limit_is_refused_before_any_compilation(tmp_path, monkeypatch, name):
    monkeypatch.setattr(kernels, "_compiled", lambda *_, **__: pytest.fail("it compiles"))
    CASES[name].write(tmp_path)
    with pytest.raises(SceneError, match=CASES[name].words):
        CASES[name].use(tmp_path / "input")
    for file in tmp_path.iterdir():
        file.unlink()


def test_the_manual_states_every_limit_of_a_scene_file():
    page = (ROOT / "docs" / "limits.md").read_text(encoding="utf-8")
    for name, value in vars(limits).items():
        if name.isupper():
            assert (f"{value >> 20} MiB" if name.endswith("BYTES") else f" {value:,} ") in page, (
                name
            )
