from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._reply import Reply


class GauntletError(Exception):
    """Any error of this package's."""


class BadInput(GauntletError, ValueError):
    """A scenario, an option, a query or a name is wrong. It is the binary's exit code 2."""


class CouldNotRun(GauntletError):
    """Gauntlet could not do the job, which says nothing about the agents."""


class CallFailed(GauntletError):
    """A tool call did not go through, or its reply was lost. `check=False` gives the reply in place of this."""

    def __init__(self, tool: str, reply: "Reply") -> None:
        super().__init__(tool, reply)
        self.tool = tool
        self.reply = reply

    def __str__(self) -> str:
        return f"`{self.tool}`: {self.reply.reason}"


class Denied(CallFailed):
    """The agent's grant does not allow it."""


class Reverted(CallFailed):
    """A contract refused it."""


class Invalid(CallFailed):
    """Its arguments could never work."""
