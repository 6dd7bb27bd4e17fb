"""Telling which variables of a strategy's modules have changed, since a checkpoint carries none of them."""

import contextlib
import hashlib
import io
import pickle
from collections.abc import Sequence
from types import FunctionType, GeneratorType, MethodType, ModuleType
from typing import Any

from .._wallet import Wallet
from .sources import STRATEGY

Fingerprints = dict[str, bytes]


def _public(names: Any) -> dict[str, Any]:
    return {name: value for name, value in names.items() if not name.startswith("__")}


class _StatePickler(pickle.Pickler):
    """Writes the state that hides in classes, functions and generators too. What it writes is never read."""

    def __init__(self, file: io.BytesIO, own_modules: set[str]) -> None:
        super().__init__(file)
        self._own_modules = own_modules

    def reducer_override(self, value: Any) -> Any:
        if value is list:
            return NotImplemented
        if isinstance(value, type | FunctionType) and value.__module__ not in self._own_modules:
            state: Any = value.__qualname__
        elif isinstance(value, type):
            state = _public(vars(value))
        elif isinstance(value, FunctionType):
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            state = [value.__defaults__, value.__kwdefaults__, vars(value), cells]
        elif isinstance(value, GeneratorType):
            state = value.gi_frame and [value.gi_frame.f_lasti, dict(value.gi_frame.f_locals)]
        elif isinstance(value, staticmethod | classmethod | MethodType):
            state = [value.__func__, getattr(value, "__self__", None)]
        elif isinstance(value, ModuleType | Wallet):
            state = None
        elif hasattr(type(value), "cache_info"):
            state = value.cache_info().currsize
        else:
            state = self._reduced(value)
        # As a list's item, and not an argument, so that it may refer to itself.
        return list, (), None, iter([state])

    @staticmethod
    def _reduced(value: Any) -> Any:
        """What `pickle` would write of it, or nothing for such as a lock or a file."""
        with contextlib.suppress(Exception):
            parts = value.__reduce_ex__(4)
            return parts if isinstance(parts, str) else [*parts[:3], *(list(items or ()) for items in parts[3:5])]
        return None


def fingerprints(modules: Sequence[ModuleType], own_modules: Sequence[ModuleType]) -> Fingerprints:
    """It looks into the classes and functions of `own_modules`, and knows any other by its name."""
    own = {module.__name__ for module in own_modules}
    found = {}
    for module in modules:
        prefix = "" if module.__name__ == STRATEGY else f"{module.__name__}."
        for name, value in _public(vars(module)).items():
            # One that is nested too deeply is passed over.
            with contextlib.suppress(Exception), io.BytesIO() as written:
                _StatePickler(written, own).dump(value)
                found[prefix + name] = hashlib.sha256(written.getvalue()).digest()
    return found
