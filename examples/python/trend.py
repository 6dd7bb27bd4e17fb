"""Holds WETH while it is above its own average, and USDC otherwise."""

from statistics import fmean

from gauntlet import Turn


def act(turn: Turn) -> None:
    lead = turn.price("WETH") / fmean(turn.prices("WETH", turn.params["window"])) - 1
    turn.record("lead", lead)
    if abs(lead) > turn.params["band"] and (lead > 0) != turn.memory.get("long", False):
        sold, bought = ("USDC", "WETH") if lead > 0 else ("WETH", "USDC")
        turn.swap(token_in=sold, token_out=bought, amount=turn.balance(sold))
        turn.memory["long"] = lead > 0
