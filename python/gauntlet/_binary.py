"""Finding the binary."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

from ._errors import CouldNotRun
from ._version import __version__

_CARRIED = Path(__file__).with_name("_bin") / "gauntlet"
_INSTALL = "install Gauntlet's wheel, or run `cargo install --locked --path gauntlet` in its checkout"


def find() -> str:
    """The one that the wheel carries, or that GAUNTLET_BINARY names, or that is on PATH."""
    if _CARRIED.is_file():
        return str(_CARRIED)
    named = os.environ.get("GAUNTLET_BINARY")
    found = shutil.which(named or "gauntlet")
    if not found:
        place = f"GAUNTLET_BINARY names {named}, which is no program" if named else "there is no `gauntlet` on PATH"
        raise CouldNotRun(f"{place}; {_INSTALL}")
    _check_version(found, os.stat(found).st_mtime_ns)
    return found


@functools.cache
def _check_version(binary: str, _changed_at: int) -> None:
    ran = subprocess.run([binary, "--version"], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    said = (ran.stdout or ran.stderr).decode(errors="replace").strip()
    if said != f"gauntlet {__version__}":
        raise CouldNotRun(
            f"this package knows only version {__version__} of Gauntlet, and {binary} says `{said[:200]}`; "
            f"take both from one release: {_INSTALL}"
        )
