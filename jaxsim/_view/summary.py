"""What a notebook shows for a scene or a run. Every text in it is escaped."""

from __future__ import annotations

import base64
import collections
import html
import io
from collections.abc import Iterable, Mapping

from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._loaded.run_record import RunRecord
from jaxsim._view.closing import closing_of
from jaxsim._view.runs import plot_scene

_MOST_LISTED = 10


def _listed(items: Iterable[str], between: str = ", ") -> str:
    every = list(items)
    more = [f"and {len(every) - _MOST_LISTED} more"] * (len(every) > _MOST_LISTED)
    return between.join(every[:_MOST_LISTED] + more)


def card(title: str, rows: Mapping[str, str], picture: str = "") -> str:
    cell = 'style="text-align:left;vertical-align:top;white-space:pre-line;padding:2px 8px"'
    body = "".join(
        f"<tr><th {cell}>{html.escape(key)}</th><td {cell}>{html.escape(text)}</td></tr>"
        for key, text in rows.items()
        if text
    )
    # These classes keep a notebook from reading text between dollar signs as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore" '
        'style="display:flex;flex-wrap:wrap;gap:1em;align-items:flex-start">'
        f'{picture}<div style="max-width:36em"><b>{html.escape(title)}</b>'
        f"<table>{body}</table></div></div>"
    )


def of_scene(scene: LoadedScene) -> str:
    figure = plot_scene(scene)
    figure.suptitle("")
    figure.savefig(png := io.BytesIO(), format="png", dpi=72)
    source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    rows = {"About": scene.document.presentation().caption or ""}
    rows |= {kind.capitalize(): _listed(ids) for kind, ids in scene.ids.items()}
    answers = (f"{name} = {value:.6g}" for name, value in scene.document.answers().items())
    rows |= {"Step": f"{scene.dt:g} s", "Answers": _listed(answers, "\n")}
    rows["Warnings"] = _listed(scene.warnings, "\n")
    return card(scene.title, rows, f'<img alt="The scene as it starts" src="{source}">')


def of_run(run: RunRecord) -> str:
    events = collections.Counter(event["kind"] for event in run.events())
    conserved, closing = run.samples.conserved, closing_of(run)
    rows = {
        "Time": f"{run.time_end:g} s, in {len(run.t):,} samples",
        "Status": run.status,
        "Bodies": _listed(run.scene.ids["bodies"]),
        "Events": ", ".join(f"{count} × {kind}" for kind, count in events.items()),
        "Finished": closing.note if closing else "",
        "Energy unaccounted for": f"{abs(conserved - conserved[0]).max():.2g} J",
        "To see it": "plot(), free_body(), show()",
    }
    return card(f"{run.scene.title}: a run", rows)
