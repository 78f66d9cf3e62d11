"""The examples that users copy."""

import re

from rigs import ROOT, close


def test_the_readme_example(monkeypatch):
    monkeypatch.chdir(ROOT)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)
    exec("\n".join(examples), names := {})
    assert names["fall"].finished["reason"] == "m2 touched floor"
    assert names["throws"]["ball.position"].sel(axis="x").idxmax() == 45
    assert (names["table"]["status"] == "ok").all()
    close(names["fit"].values["length"], 9.8 / 3.5**2, 3 * names["fit"].errors["length"])
    nudged = [names["height"](start) for start in (0.399, 0.401)]
    # Differences in float32 are rough.
    close(names["slope"], (nudged[1] - nudged[0]) / 0.002, rtol=0.05)
