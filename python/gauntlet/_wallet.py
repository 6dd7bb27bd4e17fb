"""What an agent can see and do, be it in a strategy's turn or in a live session."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from . import _arguments
from ._amount import Amount
from ._errors import BadInput, CallFailed, Denied, Invalid, Reverted
from ._reply import Reply
from ._tool_methods import ToolMethods

_FAILURES: dict[str, type[CallFailed]] = {"denied": Denied, "reverted": Reverted, "invalid": Invalid}


class Wallet(ToolMethods, ABC):
    """An agent's tools, each of which is a method, and some quick reads that leave no row in the grimoire."""

    def __init__(self) -> None:
        self._signatures: dict[str, Any] = {}

    @abstractmethod
    def _ask(self, method: str, *params: Any) -> Any:
        """Raises `BadInput` for a mistake."""

    def tool(self, name: str, /, *in_order: Any, check: bool = True, **by_name: Any) -> Reply:
        """Calls a tool by its name. One that fails raises `CallFailed`, unless `check` is false."""
        positional = self._signature(name)["positional"]
        if len(in_order) > len(positional):
            raise TypeError(f"`{name}` takes ({', '.join(positional)}) in order, and any other argument by name")
        arguments = dict(zip(positional, in_order, strict=False))
        if twice := arguments.keys() & by_name.keys():
            raise TypeError(f"`{name}` was given `{min(twice)}` twice")
        encoded = _arguments.encode(arguments | by_name, self._schema(name), self._schema)
        reply = Reply(self._ask("call", name, encoded))
        if check and not reply.ok:
            raise _FAILURES.get(reply.status, CallFailed)(name, reply)
        return reply

    def tools(self) -> list[str]:
        """The names of the tools that it may use."""
        return [tool["name"] for tool in self._ask("tools") if tool["name"] != "end_turn"]

    def price(self, token: str) -> float:
        """The reference price, in dollars."""
        return float(self._read("price", token))

    def prices(self, token: str, steps: int) -> list[float]:
        """Those of the last so many steps or fewer, ending with this one."""
        prices: list[float] = self._ask("prices", token, max(int(steps), 0))
        return prices

    def oracle_price(self, token: str) -> float | None:
        """The price that protocols see. `None` if the token has no oracle."""
        price: float | None = self._read("oracle_price", token)
        return price

    def oracle_age(self, token: str) -> int | None:
        """How many seconds old that is."""
        age: int | None = self._read("oracle_age", token)
        return age

    def balance(self, token: str) -> Amount:
        """Whole tokens in the wallet."""
        return Amount(self._read("balance", token))

    def supplied(self, token: str) -> Amount:
        """Whole tokens that are lent, pledged or in vaults."""
        return Amount(self._read("supplied", token))

    def debt(self, token: str) -> Amount:
        """Whole tokens that are owed."""
        return Amount(self._read("debt", token))

    def health(self) -> float:
        """The weakest loan's health factor, which is infinite with no debt."""
        return float(self._read("health"))

    def net_worth(self) -> float:
        """In dollars. NaN if something that it holds has no price."""
        worth = self._read("net_worth")
        return float("nan" if worth is None else worth)

    def gas_price(self) -> float:
        """The base fee, in gwei."""
        return float(self._read("gas_price"))

    def address(self) -> str:
        return str(self._read("address"))

    def _read(self, name: str, token: str = "") -> Any:
        if not isinstance(token, str):
            raise TypeError(f'`{name}` takes a token\'s symbol or address, such as "WETH"')
        return self._ask("read", name, token)

    def _signature(self, tool: str) -> Any:
        if tool not in self._signatures:
            self._signatures[tool] = self._ask("signature", tool)
        return self._signatures[tool]

    def _schema(self, tool: str) -> _arguments.Schema:
        schema: _arguments.Schema = self._signature(tool)["schema"]
        return schema

    def _method(self, tool: str) -> Callable[..., Reply]:
        try:
            schema, positional = self._schema(tool), self._signature(tool)["positional"]
        except BadInput as mistake:
            raise AttributeError(str(mistake), name=tool, obj=self) from None

        def method(*in_order: Any, **by_name: Any) -> Reply:
            return self.tool(tool, *in_order, **by_name)

        fields = schema.get("properties", {})
        by_name = [f"{name}=None" for name in fields if name not in positional]
        arguments = [f"{name}: {field.get('description', '')}" for name, field in fields.items()]
        usage = f"{tool}({', '.join([*positional, '*', *by_name, 'check=True'])})"
        method.__name__ = method.__qualname__ = tool
        method.__doc__ = "\n\n".join([usage, schema.get("description", ""), *arguments])
        return method
