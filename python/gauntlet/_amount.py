"""Exact amounts of tokens."""

import math
import re
from collections.abc import Callable
from decimal import Context, Decimal
from typing import Any

_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")


def exact(number: Any) -> Any:
    """A float as the digits that stand for it, so that 0.1 is a tenth. Anything else is left as it is."""
    return Decimal(float.__repr__(number)) if isinstance(number, float) else number


def _arithmetic(operation: Callable[[Decimal, Any], Decimal]) -> Callable[["Amount", Decimal | float], "Amount"]:
    def method(self: "Amount", other: Decimal | float) -> "Amount":
        result = operation(self, exact(other))
        return result if result is NotImplemented else Amount(result)

    return method


def _comparison(operation: Callable[[Decimal, Any], bool]) -> Callable[["Amount", object], bool]:
    return lambda self, other: operation(self, exact(other))


class Amount(Decimal):
    """A `Decimal` that can be mixed with floats, as in `balance * price`, and that is never rounded up to a float."""

    __slots__ = ()

    __add__ = __radd__ = _arithmetic(Decimal.__add__)
    __mul__ = __rmul__ = _arithmetic(Decimal.__mul__)
    __sub__ = _arithmetic(Decimal.__sub__)
    __rsub__ = _arithmetic(Decimal.__rsub__)
    __truediv__ = _arithmetic(Decimal.__truediv__)
    __rtruediv__ = _arithmetic(Decimal.__rtruediv__)
    __floordiv__ = _arithmetic(Decimal.__floordiv__)
    __rfloordiv__ = _arithmetic(Decimal.__rfloordiv__)
    __mod__ = _arithmetic(Decimal.__mod__)
    __rmod__ = _arithmetic(Decimal.__rmod__)
    __pow__ = _arithmetic(Decimal.__pow__)  # type: ignore[assignment]
    __rpow__ = _arithmetic(Decimal.__rpow__)  # type: ignore[assignment]
    __eq__ = _comparison(Decimal.__eq__)
    __ne__ = _comparison(Decimal.__ne__)
    __lt__ = _comparison(Decimal.__lt__)
    __le__ = _comparison(Decimal.__le__)
    __gt__ = _comparison(Decimal.__gt__)
    __ge__ = _comparison(Decimal.__ge__)
    __hash__ = Decimal.__hash__

    def __neg__(self) -> "Amount":
        return Amount(super().__neg__())

    def __abs__(self) -> "Amount":
        return Amount(super().__abs__())

    def __round__(self, places: int | None = None) -> Any:
        return super().__round__() if places is None else Amount(super().__round__(places))

    def quantize(self, exp: Any, rounding: str | None = None, context: Context | None = None) -> "Amount":
        return Amount(super().quantize(exp, rounding, context))

    def __float__(self) -> float:
        nearest = super().__float__()
        is_more = self.is_finite() and exact(nearest).copy_abs() > self.copy_abs()
        return math.nextafter(nearest, 0) if is_more else nearest


def with_amounts(value: Any) -> Any:
    """JSON in which text that is a decimal number has become one."""
    match value:
        case str() if _NUMBER.fullmatch(value):
            return Amount(value)
        case list():
            return [with_amounts(item) for item in value]
        case dict():
            return {key: with_amounts(item) for key, item in value.items()}
    return value
