"""Noting each file of the user's that a strategy reads, be it data or a module that is not stored with it."""

import importlib.util
import os
import sys
import sysconfig
from pathlib import Path
from typing import Any

PACKAGE = str(Path(__file__).parent.parent)
_INSTALLED = (PACKAGE, sysconfig.get_path("stdlib"), "/proc/", "/sys/", "/dev/", "/etc/", "/usr/lib", "/usr/share/")


class FilesRead:
    def __init__(self) -> None:
        self.untold: list[tuple[str, tuple[int, int] | None]] = []
        """Each path, with its size and time of change unless it is missing."""
        self._seen: set[str] = set()
        sys.addaudithook(self._on_event)

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(arguments[0], int) or arguments[2] & os.O_WRONLY:
            return
        path = os.path.abspath(os.fsdecode(arguments[0]))
        if path in self._seen or path.startswith(_INSTALLED) or "-packages/" in path:
            return
        self._seen.add(path)
        try:
            # An import opens only the compiled copy of a module, if that is up to date.
            if "/__pycache__/" in path:
                path = importlib.util.source_from_cache(path)
                self._seen.add(path)
            file = os.stat(path)
        except OSError:
            self.untold.append((path, None))
        except ValueError:
            return
        else:
            if os.path.isfile(path):
                self.untold.append((path, (file.st_size, file.st_mtime_ns)))
