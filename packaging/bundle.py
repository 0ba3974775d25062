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

ON_EVERY_SYSTEM = re.compile(r"(libc|libm|libdl|librt|libpthread|libgcc_s|libstdc\+\+|ld-linux.*)\.so")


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


def with_cited(documents: Path) -> list[Path]:
    notice = documents / "copyright"
    cited = re.findall(r"/usr/share/common-licenses/[\w.-]*\w", notice.read_text()) if notice.exists() else []
    return [notice, *map(Path, cited)]


def debian_notices(file: Path) -> tuple[str, list[Path]] | None:
    owner = output_of("dpkg-query", "-S", file) or output_of("dpkg-query", "-S", str(file)[len("/usr") :])
    if not owner:
        return None
    package = owner.partition(":")[0]
    version = output_of("dpkg-query", "-W", "-f", "${source:Upstream-Version}\n", package).split()[0]
    return f"{package}-{version}-debian", with_cited(Path("/usr/share/doc", package))


def unpacked_notices(file: Path) -> tuple[str, list[Path]] | None:
    """Of a Debian package that scripts/fetch-libraries has unpacked."""
    for root in file.parents:
        for listing in root.glob("*_*_*.list"):
            if f"./{file.relative_to(root)}" in listing.read_text().splitlines():
                package, version, _ = listing.name.split("_")
                return f"{package}-{version.split('%3a')[-1]}-debian", with_cited(root / "usr/share/doc" / package)
    return None


def built_notices(file: Path) -> tuple[str, list[Path]] | None:
    """Of what scripts/build-capstone has installed."""
    folders = [folder for prefix in file.parents for folder in prefix.glob(f"share/licenses/{file.stem}-*")]
    return (folders[0].name, [*folders[0].iterdir()]) if folders else None


def rpm_notices(file: Path) -> tuple[str, list[Path]] | None:
    package = output_of("rpm", "-qf", file)
    return (package, [*map(Path, output_of("rpm", "-qL", package).splitlines())]) if package else None


def copy_notices(file: Path, folder: Path) -> None:
    """Into a folder named after the package and its version, by which its source can be found."""
    sources = (conda_notices, unpacked_notices, debian_notices, built_notices, rpm_notices)
    package, notices = next(filter(None, (source(file) for source in sources)), (file.name, []))
    (folder / package).mkdir(parents=True, exist_ok=True)
    for notice in filter(Path.is_file, notices):
        shutil.copyfile(notice, folder / package / notice.name)
    if not any((folder / package).iterdir()):
        (folder / package / "MISSING").write_text(
            f"No notice was found for {file.name}. Do not distribute this wheel.\n"
        )


def needed_by(file: Path, folders: list[str], found: dict[str, Path]) -> dict[str, Path]:
    """Without running it, since it may be for another processor."""
    for soname in re.findall(r"\(NEEDED\).*\[(.*)\]", output_of("readelf", "-d", file)):
        if soname not in found and not ON_EVERY_SYSTEM.match(soname):
            copies = [Path(folder, soname) for folder in folders if Path(folder, soname).exists()]
            found[soname] = copies[0] if copies else sys.exit(f"{soname} is in none of {', '.join(folders)}")
            needed_by(found[soname], folders, found)
    return found


def main(program: str, search_path: str, prefix: str, *headers: str) -> None:
    libraries, notices = Path(prefix, "lib/cuda-why"), Path(prefix, "share/cuda-why/notices")
    libraries.mkdir(parents=True, exist_ok=True)
    for soname, path in needed_by(Path(program), search_path.split(":"), {}).items():
        shutil.copyfile(path, libraries / soname)
        copy_notices(path.resolve(), notices)
    for header in headers:
        copy_notices(Path(header).resolve(), notices)


if __name__ == "__main__":
    main(*sys.argv[1:])
