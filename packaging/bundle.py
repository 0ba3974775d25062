"""Usage: bundle.py PROGRAM SEARCH_PATH PREFIX HEADER... Copies the libraries that a wheel needs, and their notices.

The headers are those of libraries that are compiled in, whose notices go along too.
"""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

ON_EVERY_SYSTEM = re.compile(r"(libc|libm|libdl|librt|libpthread|libgcc_s|libstdc\+\+)\.so")


def output_of(*command: str | Path) -> str:
    if not shutil.which(command[0]):
        return ""
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def conda_notices(file: Path) -> tuple[str, list[Path]] | None:
    for prefix in file.parents:
        for path in (prefix / "conda-meta").glob("*.json"):
            record = json.loads(path.read_text())
            if str(file.relative_to(prefix)) in record.get("files", []):
                folder = Path(record["link"]["source"]) / "info/licenses"
                return f"{record['name']}-{record['version']}-conda-forge", [*folder.rglob("*")]
    return None


def debian_notices(file: Path) -> tuple[str, list[Path]] | None:
    owner = output_of("dpkg-query", "-S", file) or output_of("dpkg-query", "-S", str(file)[len("/usr") :])
    if not owner:
        return None
    package = owner.partition(":")[0]
    notice = Path("/usr/share/doc", package, "copyright")
    cited = re.findall(r"/usr/share/common-licenses/[\w.-]*\w", notice.read_text()) if notice.exists() else []
    version = output_of("dpkg-query", "-W", "-f", "${source:Upstream-Version}\n", package).split()[0]
    return f"{package}-{version}-debian", [notice, *map(Path, cited)]


def rpm_notices(file: Path) -> tuple[str, list[Path]] | None:
    package = output_of("rpm", "-qf", file)
    return (package, [*map(Path, output_of("rpm", "-qL", package).splitlines())]) if package else None


def copy_notices(file: Path, folder: Path) -> None:
    """Into a folder named after the package and its version, by which its source can be found."""
    package, notices = conda_notices(file) or debian_notices(file) or rpm_notices(file) or (file.name, [])
    (folder / package).mkdir(parents=True, exist_ok=True)
    for notice in filter(Path.is_file, notices):
        shutil.copyfile(notice, folder / package / notice.name)
    if not any((folder / package).iterdir()):
        (folder / package / "MISSING").write_text(
            f"No notice was found for {file.name}. Do not distribute this wheel.\n"
        )


def main(program: str, search_path: str, prefix: str, *headers: str) -> None:
    libraries, notices = Path(prefix, "lib/cuda-why"), Path(prefix, "share/cuda-why/notices")
    libraries.mkdir(parents=True, exist_ok=True)
    listing = output_of("env", f"LD_LIBRARY_PATH={search_path}", "LD_TRACE_LOADED_OBJECTS=1", program)
    for soname, path in re.findall(r"^\s*(\S+) => (.*?)(?: \(0x\w+\))?$", listing, re.MULTILINE):
        if not ON_EVERY_SYSTEM.match(soname) and "/" not in soname:
            shutil.copyfile(path, libraries / soname)
            copy_notices(Path(path).resolve(), notices)
    for header in headers:
        copy_notices(Path(header).resolve(), notices)


if __name__ == "__main__":
    main(*sys.argv[1:])
