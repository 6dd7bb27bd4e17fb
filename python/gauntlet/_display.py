"""Results as HTML, for notebooks. All that came from a user or an agent is escaped."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

_MOST_VARIANTS = 20
_MOST_FAILURES = 5
_HEADER = ["agent", "mean PnL", "95% interval", "vs hold", "5% CVaR (a loss)", "worst drawdown", "liquidated"]


def _table(rows: Sequence[Sequence[str]]) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(row(cells, "td") for cells in rows[1:])
    return f"<table><thead>{row(rows[0], 'th')}</thead><tbody>{body}</tbody></table>" if body else ""


def _page(headline: str, parts: Iterable[str]) -> str:
    # Jupyter would take what is between two dollar signs for mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(headline)}</b></p>{"".join(parts)}</div>'


def _list(lines: Iterable[str]) -> str:
    items = "".join(f"<li>{escape(line)}</li>" for line in lines)
    return f"<ul>{items}</ul>" if items else ""


def _dollars(value: float | None) -> str:
    return "" if value is None else f"{'-' if value <= -0.005 else ''}${abs(value):,.2f}"


def _share(value: float | None) -> str:
    return "" if value is None else f"{value:.1%}"


def _agent(agent: dict[str, Any]) -> list[str]:
    pnl, hold, liquidated = (agent[key] or {} for key in ("mean_pnl_usd", "mean_vs_hold_usd", "liquidation_rate"))
    return [
        agent["agent"],
        _dollars(pnl.get("value")),
        " to ".join(map(_dollars, pnl.get("interval") or [])),
        _dollars(hold.get("value")),
        _dollars(agent["cvar_usd"]),
        _share(agent["max_drawdown"]),
        _share(liquidated.get("value")),
    ]


def _variant(variant: dict[str, Any]) -> str:
    title = f"{variant['title']}: {variant['passed']:,} of {variant['episodes']:,} episodes passed"
    properties = (
        f"{'✓' if it['met'] else '✗'} {it['property']} held in {it['held']:,} of {variant['episodes']:,}"
        for it in variant["properties"]
    )
    return f"<p>{escape(title)}</p>{_table([_HEADER, *map(_agent, variant['agents'])])}{_list(properties)}"


def caveat(count: dict[str, Any]) -> str:
    """As plain text. A run's has several details, and a search's one."""
    episodes, detail = count["episodes"], count.get("detail") or count["details"][0]
    return f"! caveat {count['kind']} in {episodes:,} episode{'s' * (episodes != 1)}, such as: {detail}"


def report(figures: dict[str, Any]) -> str:
    """Of what `gauntlet report --format json` gives."""
    variants = figures["scenarios"]
    notes = [
        *figures["findings"],
        *map(caveat, figures["caveats"]),
        *(f"✗ {it['episode_id']} {it['status']}: {it['reason']}" for it in figures["failures"][:_MOST_FAILURES]),
    ]
    if len(variants) > _MOST_VARIANTS:
        notes.append(f"These are the first {_MOST_VARIANTS} of {len(variants):,} variants; print it for all.")
    return _page(figures["verdict"], [_list(notes), *map(_variant, variants[:_MOST_VARIANTS])])


def search(told: dict[str, Any]) -> str:
    notes = [*told["lines"], *(f"! {warning}" for warning in told["warnings"])]
    return _page(told["headline"], [_table(told["table"] or [[]]), _list(notes)])
