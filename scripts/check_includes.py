#!/usr/bin/env python3
"""Holds every #include against the table of folders in docs/architecture.md."""

import argparse
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

TABLE = "docs/architecture.md"
PUBLIC_API = "include/ingot/"
FOUNDATIONS = ("src/core/", "src/graph/", "src/ops/")
# It lies in src/, but is a front end.
VISION = "src/vision/"
SOURCE_SUFFIXES = {".h", ".cpp", ".cu", ".cuh"}
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


class TableError(Exception):
    pass


def quoted(cell: str) -> list[str]:
    return re.findall(r"`([^`]+)`", cell)


def path_above(name: str, above: list[str]) -> str:
    """The folder or header that a row means by `name`."""
    for path in (f"src/{name}", name):
        if f"{path}/" in above:
            return f"{path}/"
        if path.endswith(".h") and path.startswith(tuple(above)):
            return path
    raise TableError(f"{TABLE}: `{name}` is used by a row that does not stand below it")


def read_table(root: Path) -> dict[str, tuple[str, ...]]:
    """For each folder, how the paths that it may include begin."""
    section = (root / TABLE).read_text().partition("\n## Folders\n")[2].partition("\n## ")[0]
    allowed: dict[str, tuple[str, ...]] = {}
    for row in section.splitlines():
        if not row.startswith("| `"):
            continue
        _, folders, _, uses, _ = row.split("|")
        above = list(allowed)
        named = above if uses.strip() == "all above" else [path_above(name, above) for name in quoted(uses)]
        for folder in quoted(folders):
            is_in_library = folder.startswith("src/") and folder != VISION
            foundations = [each for each in FOUNDATIONS if is_in_library and each in above]
            allowed[folder] = (folder, PUBLIC_API, *foundations, *named)
    if not allowed:
        raise TableError(f"{TABLE}: there is no table under 'Folders'")
    return allowed


def find_sources(root: Path, folders: list[str]) -> list[str]:
    """All of a top folder that the table mentions, so that a new subfolder cannot escape the check."""
    tops = {folder.partition("/")[0] for folder in folders}
    files = (file for top in tops for file in (root / top).rglob("*"))
    return sorted(file.relative_to(root).as_posix() for file in files if file.suffix in SOURCE_SUFFIXES)


class Headers:
    """Finds the project's files that an #include may mean, whatever the include path is."""

    def __init__(self, sources: list[str]) -> None:
        self.sources = set(sources)
        self.by_ending: dict[str, list[str]] = defaultdict(list)
        for source in sources:
            parts = source.split("/")
            for first in range(len(parts)):
                self.by_ending["/".join(parts[first:])].append(source)

    def meant_by(self, name: str, includer: str, is_quoted: bool) -> list[str]:
        beside = os.path.normpath(Path(includer).parent / name)
        if is_quoted and beside in self.sources:
            return [beside]
        if f"src/{name}" in self.sources:
            return [f"src/{name}"]
        # A system header such as <error.h> only shares its name with one of ours.
        return self.by_ending[name] if is_quoted else []


def violations(root: Path) -> Iterator[str]:
    allowed = read_table(root)
    sources = find_sources(root, list(allowed))
    headers = Headers(sources)
    for source in sources:
        folder = next((each for each in allowed if source.startswith(each)), None)
        if folder is None:
            yield f"{source}: its folder is not in the table"
            continue
        for number, line in enumerate((root / source).read_text().splitlines(), 1):
            include = INCLUDE.match(line)
            if not include:
                continue
            if os.path.isabs(include[2]):
                yield f"{source}:{number}: {include[2]} is a path on one machine"
            meant = headers.meant_by(include[2], source, is_quoted=include[1] == '"')
            if meant and not any(header.startswith(allowed[folder]) for header in meant):
                yield f"{source}:{number}: {folder} may not use {meant[0]}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?", type=Path, default=Path(__file__).parents[1], help="of the source tree")
    try:
        found = list(violations(parser.parse_args().root))
    except TableError as error:
        found = [str(error)]
    for line in found:
        print(line)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
