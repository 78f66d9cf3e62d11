"""Reading XML as people save it, into nodes that know their line; and writing it again."""

from __future__ import annotations

import dataclasses
import json
import re
import unicodedata
import xml.sax
from collections.abc import Iterator
from typing import Any
from xml.sax.saxutils import quoteattr

from jaxsim._base.errors import SceneError
from jaxsim._description import Findings
from jaxsim._formats import limits

_COMMENT = re.compile(rb"(<!--.*?-->)|<!--.*|<!\[CDATA\[.*?(?:]]>|\Z)", re.DOTALL)
_BLANKS = bytes(byte if byte in b"\r\n" else ord(" ") for byte in range(256))


@dataclasses.dataclass(eq=False)
class Node:
    tag: str
    attributes: dict[str, str]
    children: list[Node] = dataclasses.field(default_factory=list)
    line: int = 0
    file: str = ""  # That it was included from.
    stray: str = ""  # Some of the text in it. The formats keep every value in an attribute.

    @property
    def place(self) -> str:
        return f"{self.file}, " * bool(self.file) + f"line {self.line}, <{self.tag}>"

    def all(self, *tags: str) -> list[Node]:
        return [child for child in self.children if child.tag in tags]

    def walk(self) -> Iterator[Node]:
        """Itself and all within it, in the order of the file."""
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += node.children[::-1]


class _Builder(xml.sax.ContentHandler):
    """It knows no namespaces, as ROS knows none, and files use prefixes without declaring them."""

    def __init__(self, findings: Findings) -> None:
        super().__init__()
        self.open, self.count, self.findings = [Node("", {})], 0, findings

    def setDocumentLocator(self, locator: Any) -> None:
        self.locator = locator

    def startElement(self, name: str, attrs: Any) -> None:
        node, self.count = Node(name, dict(attrs), [], self.locator.getLineNumber()), self.count + 1
        if self.count > limits.XML_ELEMENTS:
            message = f"the limit is {limits.XML_ELEMENTS:,} elements. Remove some."
            raise self.findings.error(node.place, message)
        if len(self.open) > limits.XML_DEPTH:
            message = f"the limit is {limits.XML_DEPTH} levels. Close its elements."
            raise self.findings.error(node.place, message)
        self.open[-1].children.append(node)
        self.open.append(node)

    def characters(self, content: str) -> None:
        if not content.isspace():
            self.open[-1].stray = content

    def endElement(self, name: str) -> None:
        self.open.pop()


def _tidied(content: bytes) -> bytes:
    """Without what ROS or an editor lets pass, and XML does not. Lines keep their numbers."""
    if is_marked := (encoding := json.detect_encoding(content)) != "utf-8":
        content = content.decode(encoding, "replace").encode()
    # Comments hold rows of dashes and stray encodings, and come before the declaration.
    content = _COMMENT.sub(lambda own: own[0].translate(_BLANKS) if own[1] else own[0], content)
    if not (head := re.match(rb"(\s*)(<\?xml[^>]*>)", content)):
        return content
    is_outdated = is_marked or b"utf-16" in head[2].lower()  # Saving does not rewrite it.
    return (
        (head[2].translate(_BLANKS) if is_outdated else head[2]) + head[1] + content[head.end() :]
    )


def retyping_hint(text: str) -> str:
    """For a quote, dash or space that a word processor has put in for the plain one."""
    odd = next((sign for sign in text if not sign.isascii()), None)
    name = odd and unicodedata.name(odd, "character").lower()
    return f"Remove the {name} {odd!r}, or retype it in plain ASCII." if odd else ""


def _remedy(content: bytes, line: int, column: int) -> str:
    """For an error at that place. Lines count from 1, and columns from 0."""
    rest = b"".join(content.splitlines()[line - 1 : line]).decode(errors="replace")[column:]
    if rest.startswith("\N{REPLACEMENT CHARACTER}"):
        return "The text there is not UTF-8. Save it as UTF-8."
    if not rest.strip():
        return "The file may be cut short, or lack a closing tag."
    usual = f"Look at or before {rest[:24]!r} for an open tag or quote, or a bare & or <."
    return retyping_hint(rest[0]) or usual


def parse(content: bytes, findings: Findings) -> Node:
    import defusedxml.sax

    limits.check_size(len(content), limits.XML_BYTES, "XML", findings)
    builder, content = _Builder(findings), _tidied(content)
    try:
        defusedxml.sax.parseString(content, builder)
    except xml.sax.SAXParseException as error:
        line, column = error.getLineNumber() or 1, error.getColumnNumber() or 0
        place, remedy = f"line {line}, column {column + 1}", _remedy(content, line, column)
        raise findings.error(place, f"invalid XML ({error.getMessage()}). {remedy}") from None
    except defusedxml.DefusedXmlException:
        message = "XML entities and external references are refused. Remove the <!DOCTYPE>."
        raise findings.error("<!DOCTYPE>", message) from None
    except SceneError:
        raise
    except (LookupError, ValueError):
        raise findings.error("line 1", "its encoding cannot be read. Save it as UTF-8.") from None
    return builder.open[0].children[0]


def _lines(node: Node, indent: str) -> Iterator[str]:
    head = "".join(f" {key}={quoteattr(value)}" for key, value in node.attributes.items())
    yield f"{indent}<{node.tag}{head}{'>' if node.children else '/>'}\n"
    for child in node.children:
        yield from _lines(child, indent + "  ")
    if node.children:
        yield f"{indent}</{node.tag}>\n"


def text_of(root: Node) -> str:
    return "".join(_lines(root, ""))
