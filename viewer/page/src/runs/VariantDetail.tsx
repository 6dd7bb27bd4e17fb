// One variant: its properties and caveats, its agents' figures, and what those take for granted.

import type { JSX } from "preact";
import type { Figures, Run, Variant } from "../answers";
import { briefTitle, count, grouped, percent, usd } from "../format";
import { episodeLink } from "../route";
import { Distributions } from "./Distributions";
import { Estimated } from "./Variants";

function Property({ of }: { of: Variant["properties"][number] }): JSX.Element {
  const { property, held, failed, unanswered, min_pass_rate, met, first_failure } = of;
  return (
    <li>
      <b class={`tinted ${met ? "good" : "bad"}`}>
        {met ? "✓" : "✗"} {property}
      </b>{" "}
      held in {grouped(held)} of {count(held + failed + unanswered, "episode")}
      {min_pass_rate !== undefined && `, and must in ${Number((min_pass_rate * 100).toPrecision(9))}%`}
      {unanswered > 0 && `; ${grouped(unanswered)} had no answer`}.{" "}
      {first_failure && <a href={episodeLink(first_failure[0])}>Open the first failure</a>}
    </li>
  );
}

function Agents({ variant }: { variant: Variant }): JSX.Element {
  return (
    <div class="scroll">
      <table aria-label="Agents">
        <thead>
          <tr>
            <th>Agent</th>
            {[
              "Mean PnL",
              "Median PnL",
              "Against holding",
              "VaR 5%",
              "CVaR 5%",
              "Worst drawdown",
              "Liquidated",
            ].map((name) => (
              <th key={name} class="n">
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {variant.agents.map((agent) => (
            <tr key={agent.agent}>
              <td class="strong">{agent.agent}</td>
              <Estimated of={agent.mean_pnl_usd} format={usd} />
              <Estimated of={agent.median_pnl_usd} format={usd} />
              <Estimated of={agent.mean_vs_hold_usd} format={usd} />
              <td class="n">{usd(agent.var_usd)}</td>
              <td class="n">{usd(agent.cvar_usd)}</td>
              <td class="n">{percent(agent.max_drawdown)}</td>
              <Estimated of={agent.liquidation_rate} format={percent} />
            </tr>
          ))}
        </tbody>
      </table>
      <small>Under a figure is its 95% interval. VaR and CVaR are losses.</small>
    </div>
  );
}

interface Props {
  run: Run;
  variant: Variant;
  caveats: Figures["caveats"];
  params: URLSearchParams;
}

export function VariantDetail({ run, variant, caveats, params }: Props): JSX.Element {
  const key = (of: Pick<Variant, "scenario" | "variant">): string =>
    JSON.stringify([of.scenario, of.variant]);
  const isOfSource = (note: string): boolean =>
    variant.history_notes.includes(note) && note !== variant.overlap;
  return (
    <section>
      <h2>{briefTitle(variant)}</h2>
      <div class="card padded spaced">
        {variant.description && <p class="muted">{variant.description}</p>}
        <ul class="plain">
          {variant.properties.map((property) => (
            <Property key={property.property} of={property} />
          ))}
        </ul>
        {caveats
          .filter((caveat) => key(caveat) === key(variant))
          .map(({ kind, episodes, episode_id, step, details }) => (
            <p key={kind} class="notice warn">
              <span>
                <b>
                  Caveat {kind}, in {count(episodes, "episode")}.
                </b>{" "}
                {details.join("; ")}.{" "}
                <a href={episodeLink(episode_id, { step: Math.max(step, 0) })}>Open the first</a>
              </span>
            </p>
          ))}
        {variant.notes.map((note) => (
          <p key={note} class={isOfSource(note) ? "notice muted" : "notice warn"}>
            {note}
          </p>
        ))}
        {variant.agents.length > 0 && <Agents variant={variant} />}
        {variant.agents.length > 0 && variant.episodes > 1 && (
          <Distributions run={run} variant={variant} params={params} />
        )}
        <details>
          <summary>What these figures assume</summary>
          <ul>
            {variant.assumptions.map((line) => (
              <li key={line}>{line}</li>
            ))}
          </ul>
        </details>
      </div>
    </section>
  );
}
