"""Holds wheels to docs/bundled.md, and to the C library of Ubuntu 22.04."""

import argparse
import re
import sys
import zipfile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

PAGE = Path(__file__).parents[2] / "docs/bundled.md"
ALLOWED_LICENCES = {
    *("0BSD", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "BSL-1.0", "Bitstream-Vera", "IJG", "MIT", "Zlib"),
    *("libpng-2.0", "libtiff", "LGPL-2.1-or-later"),
}


class Work(NamedTuple):
    title: str
    key: str
    """The start of its file's name, or else its Debian package."""
    licence: str


def works_under(heading: str, page: Path = PAGE) -> list[Work]:
    section = page.read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("|")]
    return [Work(*(cell.strip(" `") for cell in row)) for row in rows[2:]]


def original_name(bundled: str) -> str:
    """auditwheel adds a digest, as in libfmt-0123abcd.so.9.1.0."""
    return re.sub(r"-[0-9a-f]{8}(?=\.)", "", bundled)


def foreign_libraries(wheel: Path) -> list[str]:
    with zipfile.ZipFile(wheel) as archive:
        paths = [PurePosixPath(name) for name in archive.namelist()]
    libraries = [path for path in paths if ".so" in path.suffixes]
    is_own = re.compile(r"libingot|libcalls\.|_native\.").match
    return [original_name(path.name) for path in libraries if not is_own(path.name)]


def licence_faults(page: Path) -> list[str]:
    works = works_under("Shared libraries", page) + works_under("Compiled in", page)
    barred = [work for work in works if not set(work.licence.split(" AND ")) <= ALLOWED_LICENCES]
    return [f"{work.title} is under {work.licence}, which a wheel may not hold" for work in barred]


def library_faults(wheel: Path, page: Path) -> list[str]:
    listed = {work.key for work in works_under("Shared libraries", page)}
    unlisted = [name for name in foreign_libraries(wheel) if name.partition(".so")[0] not in listed]
    return [f"{wheel.name} holds {name}, which {page.name} does not list" for name in unlisted]


def glibc_faults(wheel: Path, newest: str) -> list[str]:
    minors = [int(minor) for minor in re.findall(r"manylinux_2_(\d+)", wheel.name)]
    if minors and min(minors) <= int(newest.partition(".")[2]):
        return []
    return [f"{wheel.name} does not run on glibc {newest}: build it on Ubuntu 22.04 or Debian 12"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", nargs="+", type=Path)
    parser.add_argument("--glibc", default="2.35", help="the newest that a wheel may need")
    parser.add_argument("--page", default=PAGE, type=Path)
    arguments = parser.parse_args()
    faults = licence_faults(arguments.page)
    for wheel in arguments.wheels:
        faults += library_faults(wheel, arguments.page) + glibc_faults(wheel, arguments.glibc)
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
