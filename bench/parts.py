"""The command line of a benchmark whose parts can be run alone."""

import argparse
from collections.abc import Collection


def parse_parts(parser: argparse.ArgumentParser, parts: Collection[str]) -> argparse.Namespace:
    """Its `parts` are those that were named, or else all."""
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no part named {unknown.pop()!r}")
    arguments.parts = arguments.parts or list(parts)
    return arguments
