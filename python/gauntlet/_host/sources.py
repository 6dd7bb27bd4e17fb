"""A strategy and its own modules, from the text that is stored with the episode and not from the disk."""

import ast
import contextlib
import importlib.util
import linecache
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

# Whatever its file is called, so that an object in `memory` finds its class in a branch that runs another file.
STRATEGY = "__strategy__"


class Sources(MetaPathFinder, Loader):
    def __init__(self, folder: str, files: list[tuple[str, str]]) -> None:
        """`files` are names and texts, the strategy's first. Raises `SyntaxError`."""
        self.names = {str(Path(folder, name)): name for name, _ in files}
        """By path."""
        self._main = next(iter(self.names))
        self._root = Path(self._main).parent
        self._texts = dict(zip(self.names, (text for _, text in files), strict=True))
        self._codes = {path: compile(text, path, "exec", dont_inherit=True) for path, text in self._texts.items()}
        self.modules: list[ModuleType] = []
        """Those that have been loaded."""

    @property
    def name(self) -> str:
        return self.names[self._main]

    def import_libraries(self) -> None:
        """Imports what any of the files does, be it within a function, so that no episode has to."""
        sys.path.insert(0, str(self._root))
        sys.meta_path.insert(0, self)
        for path, text in self._texts.items():
            linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
            self._run_imports(text, of_own=False)

    def import_own_modules(self) -> None:
        self._run_imports(self._texts[self._main], of_own=True)

    def _run_imports(self, text: str, of_own: bool) -> None:
        for node in ast.walk(ast.parse(text)):
            match node:
                case ast.Import(names=names):
                    statements = [(name.name, f"import {name.name}") for name in names]
                case ast.ImportFrom(module=str(module), level=0):
                    statements = [(module, ast.unparse(node))]
                case _:
                    continue
            for module, statement in statements:
                if bool(self.find_spec(module.partition(".")[0], None)) == of_own:
                    # One that fails does so again in the episode, which is told where.
                    with contextlib.suppress(BaseException):
                        exec(statement, {})  # noqa: S102

    def run_strategy(self) -> ModuleType:
        module = sys.modules[STRATEGY] = ModuleType(STRATEGY)
        module.__file__ = self._main
        self.exec_module(module)
        return module

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        place = self._root.joinpath(*name.split("."))
        if name in sys.builtin_module_names:
            return None
        for file, folders in [(place / "__init__.py", [str(place)]), (place.with_suffix(".py"), None)]:
            if str(file) in self._codes:
                return importlib.util.spec_from_file_location(
                    name, file, loader=self, submodule_search_locations=folders
                )
        if any(Path(stored).is_relative_to(place) for stored in self._codes):
            # A folder with no __init__.py. Its modules that are not stored are found on the disk.
            spec = ModuleSpec(name, None)
            spec.submodule_search_locations = [str(place)]
            return spec
        return None

    def exec_module(self, module: ModuleType) -> None:
        self.modules.append(module)
        exec(self._codes[str(module.__file__)], vars(module))  # noqa: S102
