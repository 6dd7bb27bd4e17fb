// Which charts an episode has, and the lines of each.

import type { Episode, Line, PoolRange, Relative } from "../answers";
import { amount, health, price, tick, usd, usdTick } from "../format";
import { toneOf } from "../parts/Status";
import { agentNames } from "./settings";

export const AGENTS_DRAWN = 4;
const TOKENS_DRAWN = 4;

export type Values = (number | null)[];

export interface Trace {
  label: string;
  ink: string;
  values: Values;
  look: "solid" | "dashed" | "future" | "parent";
  /** The episode that it is of, if that is another. */
  other?: Relative;
}

export interface Chart {
  title: string;
  kind: Line["kind"];
  traces: Trace[];
  exact: (value: number | null) => string;
  short: (value: number) => string;
  /** The lows and highs between steps. */
  band?: [Values, Values];
  ranges?: (PoolRange & { ink: string })[];
}

export const inkOfAgent = (agents: string[], agent: string): string =>
  `series-${Math.max(0, agents.indexOf(agent)) % 6}`;

function byStep({ values, steps }: Line, length: number): Values {
  const all: Values = Array.from({ length }, () => null);
  values.forEach((value, index) => {
    const step = steps?.[index] ?? index;
    if (step < length) all[step] = value;
  });
  return all;
}

interface Subject {
  episode: Episode;
  lines: Line[];
  /** Those that are drawn. */
  agents: string[];
  others: Relative[];
  ranges: PoolRange[];
  length: number;
}

export function chartsOf({ episode, lines, agents, others, ranges, length }: Subject): Chart[] {
  const everyone = agentNames(episode);
  const own = lines.filter((line) => line.episode_id === episode.episode_id);
  const names = (kind: Line["kind"]): string[] => [
    ...new Set(own.filter((line) => line.kind === kind).map((line) => line.name)),
  ];

  const traces = (
    kind: Line["kind"],
    name: string,
    label: string,
    look: Trace["look"] = "solid",
  ): Trace[] => {
    const inOrder = lines
      .filter((line) => line.kind === kind && line.name === name)
      .toSorted(
        (one, other) =>
          agents.indexOf(one.agent) - agents.indexOf(other.agent) ||
          Number(own.includes(other)) - Number(own.includes(one)),
      );
    return inOrder.flatMap((line): Trace[] => {
      const other = others.find((one) => one.episode_id === line.episode_id);
      const ink = line.agent ? inkOfAgent(everyone, line.agent) : kind === "oracle" ? "warn" : "text";
      const values = byStep(line, length);
      const whose = agents.length > 1 || !label ? line.agent : "";
      if (!other) {
        return line.episode_id === episode.episode_id
          ? [{ label: `${whose} ${label}`.trim(), ink, values, look }]
          : [];
      }
      if (other.episode_id === episode.parent_id) {
        return [
          {
            label: `${agents.length > 1 ? line.agent : ""} parent`.trim(),
            ink,
            values,
            look: "parent",
            other,
          },
        ];
      }
      // Futures are told apart by how they ended, so they can be of one agent alone.
      const isDrawn = !line.agent || line.agent === agents[0];
      const isUnchecked = other.status === "passed" && episode.has_ended && episode.checks.length === 0;
      return isDrawn
        ? [
            {
              label: `seed ${other.seed}`,
              ink: toneOf(isUnchecked ? "unjudged" : other.status),
              values,
              look: "future",
              other,
            },
          ]
        : [];
    });
  };

  const priced = names("price").slice(0, TOKENS_DRAWN);
  const prices = priced.map((token): Chart => {
    const [low, high] = (["low", "high"] as const).map((kind) => traces(kind, token, "")[0]?.values);
    return {
      title: `${token} price`,
      kind: "price",
      traces: [...traces("price", token, "market"), ...traces("oracle", token, "oracle", "dashed")],
      band: low && high && [low, high],
      exact: price,
      short: usdTick,
    };
  });
  const drawnRanges = ranges.filter((range) => agents.includes(range.agent));
  const pools = names("pool")
    .filter((pool) => drawnRanges.some((range) => range.pool === pool))
    .map((pool): Chart => ({
      title: `Ranges in ${pool}`,
      kind: "pool",
      traces: traces("pool", pool, "pool"),
      ranges: drawnRanges
        .filter((range) => range.pool === pool)
        .map((range) => ({ ...range, ink: inkOfAgent(everyone, range.agent) })),
      exact: amount,
      short: tick,
    }));
  const holding = agents.length > 2 || others.length > 0 ? [] : traces("hold", "", "if held", "dashed");
  const all: Chart[] = [
    ...prices,
    ...pools,
    {
      title: "Net worth",
      kind: "worth",
      traces: [...traces("worth", "", ""), ...holding],
      exact: usd,
      short: usdTick,
    },
    {
      title: "Lowest health in the step",
      kind: "health",
      traces: traces("health", "", ""),
      exact: health,
      short: tick,
    },
    ...names("metric").map((name): Chart => ({
      title: name,
      kind: "metric",
      traces: traces("metric", name, ""),
      exact: amount,
      short: tick,
    })),
  ];
  return all.filter((chart) => chart.traces.length > 0);
}
