"""Each tool as a method. The scenario decides which there are; the stub beside this has those of Gauntlet's own."""

from typing import Any


class ToolMethods:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        method = vars(self)[name] = self._method(name)
        return method
