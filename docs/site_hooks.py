"""MkDocs hooks: the site's layout, and the tables that are made from the code."""

import inspect
import json
import re
import subprocess
import sys
import typing
from pathlib import Path

import griffe
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File
from pydantic import BaseModel

import jaxsim
from jaxsim._cli import app
from jaxsim._formats.planar import schema as planar
from jaxsim._formats.rig import schema as rig
from jaxsim._formats.world import schema as world

ROOT = Path(__file__).parent.parent
PUBLISHED = (
    *("README.md", "CHANGELOG.md", "CONTRIBUTING.md", "LICENSE", "notebooks/*.*"),
    *("docs/*.md", "docs/*.gif", "docs/*.png", "docs/*.css", "jaxsim/_formats/*/schema.py"),
)


def on_files(files, config):
    """Lay the site out as the repository is, so that the same relative links work in both."""
    for file in [file for file in files if file.src_dir == config.docs_dir]:
        files.remove(file)
    for path in sorted(path for pattern in PUBLISHED for path in ROOT.glob(pattern)):
        name = path.relative_to(ROOT).as_posix()
        files.append(File(name, str(ROOT), config.site_dir, config.use_directory_urls))
    return files


def on_page_markdown(markdown, **_):
    return re.sub(r"<!-- generated: (\w+) -->", lambda found: GENERATED[found[1]](), markdown)


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def catalogue():
    def row(entry):
        values = [f"`{own['name']}` {own['default']:g} {own['unit']}" for own in entry["params"]]
        return f"`{entry['id']}`", entry["title"], ", ".join(map(str.strip, values))

    return table(["Id", "Problem", "Parameters and defaults"], map(row, jaxsim.catalogue()))


def commands():
    def section(name):
        asked = [sys.executable, "-m", "jaxsim", name, "--help"]
        return f"## jaxsim {name}\n\n```text\n{subprocess.check_output(asked, text=True)}```"

    return "\n\n".join(section(own.callback.__name__) for own in app.registered_commands)


def key_of(name, field):
    return field.validation_alias or name


def default_of(field):
    if field.is_required():
        return "required"
    is_plain = field.default is not None and not field.default_factory
    return f"`{json.dumps(field.default)}`" if is_plain else "optional"


def keys_within(field):
    """Those of the object that a field holds, if it holds one."""
    inner = typing.get_args(field.annotation)[0]
    fields = inner.model_fields if inspect.isclass(inner) and issubclass(inner, BaseModel) else {}
    return ", ".join(
        f"`{key_of(*own)}{'?' * (not own[1].is_required())}`" for own in fields.items()
    )


def record(title, schema):
    """A section for one kind of object, from its fields and its docstring's `Attributes`."""
    sections = griffe.Docstring(inspect.getdoc(schema)).parse("google", warnings=False)
    text = [own.value for own in sections if own.kind == "text"]
    listed = [each for own in sections if own.kind == "attributes" for each in own.value]
    meanings = {own.name: " ".join(own.description.split()) for own in listed}
    if unknown := meanings.keys() - schema.model_fields.keys():
        raise PluginError(f"{schema.__qualname__} documents fields that it lacks: {unknown}")
    schema.model_rebuild()
    is_choice = issubclass(schema, planar.Choice)
    heading, detail = (
        ("Holds (? is optional)", keys_within) if is_choice else ("Default", default_of)
    )
    rows = [
        (f"`{key_of(name, field)}`", detail(field), meanings.get(name, ""))
        for name, field in schema.model_fields.items()
    ]
    return "\n\n".join([f"### {title}", *text, table(["Key", heading, "Meaning"], rows)])


def records(module, names):
    return "\n\n".join(record(name, getattr(module, name)) for name in names.split())


def components():
    described = sorted((key, own) for key, own in rig.COMPONENTS.items() if own.__doc__)
    return "\n\n".join(record(f"`{key}`", own) for key, own in described)


GENERATED = {
    "catalogue": catalogue,
    "commands": commands,
    "planar": lambda: records(planar, "Scene Body Shape Force Constraint Anchor Node Trigger"),
    "rig": components,
    "world": lambda: records(world, "Scene Node Camera Sim Body"),
}
