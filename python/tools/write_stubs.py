"""Prints gauntlet/_tool_methods.pyi from what `gauntlet tools --json` gives on stdin."""

import json
import sys
import textwrap
from typing import Any

HEAD = """# Made from the tools' schemas by `just reference`.
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from ._reply import Reply

class ToolMethods:"""
# A quick read has this name.
LEFT_OUT = {"price"}
NUMBERS = {"amount", "decimal", "level", "percent"}
# An id or a name that is all digits comes in a reply as a number.
CODES = {"tier", "category"}


def type_of(field: dict[str, Any] | bool) -> str:
    if isinstance(field, bool):
        return "Any"
    kinds = field["type"] if isinstance(field["type"], list) else [field["type"]]
    match kinds[0]:
        case "array":
            return f"Sequence[{type_of(field['items'])}]"
        case "string" if field.get("format") in NUMBERS:
            return "Decimal | float | str"
        case "string" if field.get("format") in CODES:
            return "Decimal | int | str"
        case kind:
            return {"string": "str", "integer": "int", "boolean": "bool", "object": "Mapping[str, Any]"}[kind]


def method(tool: dict[str, Any]) -> str:
    fields = tool["schema"].get("properties", {})
    required = tool["schema"].get("required", [])

    def parameter(name: str) -> str:
        return f"{name}: {type_of(fields[name])}" + ("" if name in required else " | None = None")

    by_name = [name for name in fields if name not in tool["positional"]]
    parameters = ["self", *map(parameter, tool["positional"]), "*", *map(parameter, by_name), "check: bool = True"]
    arguments = [f"{name}: {field['description']}" for name, field in fields.items() if "description" in field]
    paragraphs = [tool["description"], *arguments, f"Returns {tool['returns']}."]
    about = "\n\n".join(textwrap.fill(paragraph, 100) for paragraph in paragraphs)
    body = textwrap.indent("".join(f"{it},\n" for it in parameters), "    ")
    docstring = textwrap.indent(f'"""{about}\n"""', "    ")
    return textwrap.indent(f"def {tool['name']}(\n{body}) -> Reply:\n{docstring}", "    ")


if __name__ == "__main__":
    tools = json.load(sys.stdin)
    print(HEAD, "\n\n".join(method(tool) for tool in tools if tool["name"] not in LEFT_OUT), sep="\n")
