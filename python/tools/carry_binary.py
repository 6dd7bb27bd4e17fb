"""A hook of the wheel's build. With GAUNTLET_PACK, a folder that has the binary and its library, it carries those."""

import os
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CarryBinary(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if pack := os.environ.get("GAUNTLET_PACK"):
            platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
            build_data.update(pure_python=False, tag=f"py3-none-{platform}")
            build_data["force_include"][pack] = "gauntlet/_bin"
            # The plain package has no such command, which would hide the binary on PATH.
            build_data["shared_scripts"][str(Path(self.root, "tools/launcher"))] = "gauntlet"
