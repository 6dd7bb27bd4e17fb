// How one agent's results are spread over a variant's episodes.

import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { Answers, Figure, Run, Variant } from "../answers";
import { useAnswer } from "../ask";
import { Scatter } from "../charts/Scatter";
import { count, grouped, health, percent, percentTick, tick, usd, usdTick } from "../format";
import { Choice } from "../parts/Controls";
import { Loaded } from "../parts/States";
import { toneOf } from "../parts/Status";
import { adjust, episodeLink } from "../route";

type Format = (value: number) => string;

const FIGURES: Record<Figure, [title: string, exact: Format, short: Format, limit?: number]> = {
  pnl_usd: ["PnL", usd, usdTick, 0],
  vs_hold_usd: ["Against holding", usd, usdTick, 0],
  max_drawdown: ["Drawdown", percent, percentTick],
  min_health_factor: ["Lowest health", health, tick, 1],
};

function Chart({ figure, all }: { figure: Figure; all: Answers["distribution"] }): JSX.Element | null {
  const [title, exact, short, limit] = FIGURES[figure];
  const own = useMemo(() => all.filter((row) => row.figure === figure), [all]);
  const points = useMemo(
    () =>
      own.map(({ value, share, seed, status, episode_id }) => ({
        x: value,
        y: share,
        ink: status === "passed" ? "main" : toneOf(status),
        label: `Seed ${seed}, ${status}: ${exact(value)}`,
        link: episodeLink(episode_id),
      })),
    [own],
  );
  const total = own[0]?.total ?? 0;
  if (total === 0) return null;
  return (
    <figure>
      <figcaption>
        <b>{title}</b>
        {own.length < total && (
          <small>{`${grouped(own.length)} of ${count(total, "episode")} are drawn`}</small>
        )}
      </figcaption>
      <Scatter
        label={title}
        points={points}
        height={190}
        formatX={short}
        formatY={percentTick}
        limit={limit}
      />
    </figure>
  );
}

export function Distributions({
  run,
  variant,
  params,
}: {
  run: Run;
  variant: Variant;
  params: URLSearchParams;
}): JSX.Element {
  const names = variant.agents.map((figures) => figures.agent);
  const agent = names.find((name) => name === params.get("agent")) ?? names[0] ?? "";
  const asked = useAnswer(
    "distribution",
    { run: run.run_id, variant: variant.inputs_id, agent },
    { isLive: true },
  );
  return (
    <div>
      <div class="toolbar">
        <h3>Distributions</h3>
        {names.length > 1 && (
          <Choice
            label="of"
            value={agent}
            options={names.map((name) => [name, name])}
            onChoose={(to) => adjust({ agent: to })}
          />
        )}
        <small class="grows">
          Each point opens an episode. Its height is the share of episodes at or below it.
        </small>
        <small class="legend">
          <span>
            <i class="dot main" /> passed
          </span>
          <span>
            <i class="dot bad" /> did not
          </span>
        </small>
      </div>
      <Loaded asked={asked} what="Reading the episodes">
        {(all) => (
          <div class="figures">
            {(Object.keys(FIGURES) as Figure[]).map((figure) => (
              <Chart key={figure} figure={figure} all={all} />
            ))}
          </div>
        )}
      </Loaded>
    </div>
  );
}
