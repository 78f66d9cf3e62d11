"""The stock URDF files of the package `example-robot-data`, which the `bench` extra installs."""

import importlib.metadata
from pathlib import Path


def robots_folder() -> Path:
    """Found from the package's record, as importing the package needs Pinocchio."""
    try:
        package = importlib.metadata.distribution("example-robot-data")
    except importlib.metadata.PackageNotFoundError:
        raise SystemExit('The stock robots are missing: pip install -e ".[bench]"') from None
    return Path(str(package.locate_file("cmeel.prefix/share/example-robot-data/robots")))


def urdf_files() -> dict[str, Path]:
    """By names such as `go1_description/go1`."""
    folder = robots_folder()
    paths = sorted(folder.rglob("*.urdf"))
    return {f"{path.relative_to(folder).parts[0]}/{path.stem}": path for path in paths}
