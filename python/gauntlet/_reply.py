from typing import Any

from ._amount import with_amounts


class Reply:
    """What came of a tool call. Each key of its result is an attribute and an item: `reply.amount_out`."""

    def __init__(self, told: dict[str, Any]) -> None:
        self.status: str = told["status"]
        self.ok: bool = self.status == "ok"
        self.reason: str | None = told.get("reason")
        self.grant_key: str | None = told.get("grant_key")
        """The key of the grant that denied it."""
        self.result: dict[str, Any] = with_amounts(told.get("result") or {})

    def __getitem__(self, key: str) -> Any:
        return self.result[key]

    def __getattr__(self, key: str) -> Any:
        # While it is unpickled it has no attributes yet.
        result = vars(self).get("result", {})
        if key not in result:
            has = ", ".join(result) or f"nothing: {vars(self).get('reason')}"
            raise AttributeError(f"the reply has no `{key}`; it has {has}")
        return result[key]

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return f"<Reply {self.status}: {self.result if self.ok else self.reason}>"
