from gauntlet import Turn


def act(turn: Turn) -> None:
    recent = turn.prices("WETH", 48)
    average = sum(recent) / len(recent)
    if turn.price("WETH") < average * 0.99 and turn.balance("WETH") > 0:
        turn.swap("WETH", "USDC", "all")
    elif turn.price("WETH") > average * 1.01 and turn.balance("USDC") > 0:
        turn.swap("USDC", "WETH", "all")
