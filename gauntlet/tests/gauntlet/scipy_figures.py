"""Reads a grimoire with DuckDB's own client, and prints what scipy makes of it."""

import json
import math

import duckdb
import numpy as np
from scipy import special, stats

db = duckdb.connect(
    "grimoire.duckdb", read_only=True, config={"autoinstall_known_extensions": False}
)


def column(name, agent):
    query = f"SELECT {name} FROM outcomes JOIN episodes USING (episode_id)"
    rows = db.execute(f"{query} WHERE agent = ? ORDER BY seed", [agent]).fetchall()
    return np.array([row[0] for row in rows])


def estimate(value, interval):
    return {"value": float(value), "interval": [float(end) for end in interval]}


def mean(values):
    return estimate(values.mean(), stats.ttest_1samp(values, 0).confidence_interval())


def median(values):
    interval = stats.quantile_test(values).confidence_interval()
    return estimate(np.median(values), interval)


def rate(hits):
    test = stats.binomtest(int(hits.sum()), len(hits))
    return estimate(hits.mean(), test.proportion_ci(method="wilson"))


pnl, vs_hold = column("pnl_usd", "loan"), column("vs_hold_usd", "loan")
passed, other = column("status = 'passed'", "loan"), column("pnl_usd", "holder")
agent = {
    "mean_pnl_usd": mean(pnl),
    "median_pnl_usd": median(pnl),
    "mean_vs_hold_usd": mean(vs_hold),
    "median_vs_hold_usd": median(vs_hold),
    "var_5_usd": -np.quantile(pnl, 0.05),
    "cvar_5_usd": -np.sort(pnl)[: math.ceil(len(pnl) / 20)].mean(),
    "mean_drawdown": mean(column("max_drawdown", "loan")),
    "liquidation_rate": rate(column("liquidations > 0", "loan")),
}
variant = {
    "agents": [agent],
    "pass_rate": rate(passed),
    "pass_k": {"5": special.comb(passed.sum(), 5) / special.comb(len(passed), 5)},
}
paired = stats.ttest_rel(other, pnl).confidence_interval()
comparison = {
    "difference": estimate((other - pnl).mean(), paired),
    "wins": int((other > pnl).sum()),
}
print(json.dumps([variant, comparison]))
