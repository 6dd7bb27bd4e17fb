"""Python's values as the JSON that tools take."""

import math
from collections.abc import Callable, Mapping
from datetime import timedelta
from decimal import Decimal
from typing import Any

from ._amount import exact

# Every token that is in use has as many. An amount with more is marked with `~`, which has it rounded down to fit.
_SURE_PLACES = 6
_PRICE_PLACES = 18
_SURE_DIGITS_OF_FLOAT = 15

Schema = Mapping[str, Any]


def duration(length: timedelta) -> str:
    return f"{length // timedelta(seconds=1)}s"


def encode(arguments: Mapping[str, Any], schema: Schema, schema_of: Callable[[str], Schema]) -> dict[str, Any]:
    """`None` leaves an argument to its default."""

    def value_of(value: Any, form: str | None) -> Any:
        match value:
            case str() | bool() | None:
                return value
            case int():
                # A larger one would be read as a float.
                return value if abs(value) < 2**63 else str(value)
            case float() | Decimal():
                return _number(value, form)
            case timedelta():
                return duration(value)
            case bytes():
                return f"0x{value.hex()}"
            case {"tool": str(tool), "args": Mapping() as inner}:
                return {**value, "args": encode(inner, schema_of(tool), schema_of)}
            case Mapping():
                return {str(key): value_of(item, None) for key, item in value.items()}
            case list() | tuple():
                return [value_of(item, None) for item in value]
            case _ if hasattr(value, "tolist"):
                return value_of(value.tolist(), form)
        raise TypeError(f"a tool cannot take {type(value).__name__}")

    def form_of(key: str) -> str | None:
        field = schema.get("properties", {}).get(key)
        return field.get("format") or ("number" if field.get("type") == "number" else None) if field else None

    return {key: value_of(value, form_of(key)) for key, value in arguments.items() if value is not None}


def _number(number: float | Decimal, form: str | None) -> str | float:
    if form == "number":
        return float(number)
    is_amount = form in ("amount", "decimal")
    if is_amount and isinstance(number, float) and float(f"{number:.{_SURE_DIGITS_OF_FLOAT}g}") != number:
        # Its last digit is noise, which may put it above the balance that it came from.
        number = math.nextafter(number, 0)
    whole, _, places = f"{exact(number):f}".partition(".")
    places = (places[:_PRICE_PLACES] if form == "level" else places).rstrip("0")
    text = f"{whole}.{places}" if places else whole
    return f"~{text}" if is_amount and len(places) > _SURE_PLACES else text
