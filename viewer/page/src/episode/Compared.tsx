// An episode's outcomes, and how they and its first difference stand to its parent's or its futures'.

import type { JSX } from "preact";
import type { Comparison, Episode, Outcome } from "../answers";
import { useAnswer } from "../ask";
import { count, grouped, usd } from "../format";
import { Prose } from "../parts/Prose";
import { Loaded } from "../parts/States";
import { Badge, Repeats } from "../parts/Status";
import { changed, episodeLink, runLink } from "../route";
import { RESULTS } from "../runs/EpisodeTable";
import { Caveats } from "../runs/RunsView";
import { sentence } from "../runs/RunView";

export function Futures({ run, drawn, agent }: { run: string; drawn: number; agent?: string }): JSX.Element {
  const overlap = useAnswer("figures", { run }).value?.scenarios[0]?.overlap;
  return (
    <Loaded asked={useAnswer("run", { run }, { isLive: true })} what="Reading the futures">
      {(futures) => (
        <section class="card padded toolbar" aria-label="Futures">
          <div class="grows">
            <Badge of={futures.verdict} /> <b>Branched at step {futures.tally.branch_step}.</b>{" "}
            {sentence(futures)} <Caveats run={futures} /> <Repeats {...futures.tally} />
            {overlap && (
              <p class="tinted warn">
                <Prose text={overlap} />
              </p>
            )}
            <small class="legend">
              <span>
                {drawn < futures.tally.episodes
                  ? `${grouped(drawn)} are drawn, failures first`
                  : `${count(drawn, "future")} drawn`}
                , for {agent}
              </span>
              <span>
                <i class={futures.tally.unchecked > 0 ? "line muted" : "line good"} />{" "}
                {futures.tally.unchecked > 0 ? "ran to the end" : "passed"}
              </span>
              <span>
                <i class="line bad" /> did not
              </span>
              <span>A click on a line opens it.</span>
            </small>
          </div>
          <a href={runLink(run)}>Their statistics</a>
          <a href={changed({ over: null })}>Hide them</a>
        </section>
      )}
    </Loaded>
  );
}

export function Difference({
  episode,
  comparison: { others, difference },
}: {
  episode: Episode;
  comparison: Comparison;
}): JSX.Element | null {
  if (others.length === 0) return null;
  const other = others.find((one) => one.episode_id === difference?.episode_id);
  const isParent = others[0]?.episode_id === episode.parent_id;
  if (!difference || !other) {
    return (
      <p class="notice muted">
        On the chain, nothing differs from {isParent ? "its parent" : "these futures"} at any step.
      </p>
    );
  }
  const side = (facts: string[]): JSX.Element => (
    <td>
      <pre>{facts.join("\n") || "nothing else"}</pre>
    </td>
  );
  return (
    <section class="card padded" aria-label="First difference">
      <h3>The first difference, at step {grouped(difference.step)}</h3>
      <table class="halves">
        <thead>
          <tr>
            <th>Only in this episode</th>
            <th>
              Only in{" "}
              <a href={episodeLink(other.episode_id, { step: difference.step })}>
                {isParent ? "its parent" : `seed ${other.seed}`}
              </a>
            </th>
          </tr>
        </thead>
        <tbody>
          <tr>
            {side(difference.ours)}
            {side(difference.theirs)}
          </tr>
        </tbody>
      </table>
    </section>
  );
}

export function Outcomes({ episode, ofParent }: { episode: Episode; ofParent: Outcome[] }): JSX.Element {
  const columns = [
    ["Opening", (of: Outcome) => usd(of.opening_usd)] as const,
    ...RESULTS.map(([, title, show]) => [title, show] as const),
    ...([...episode.outcomes, ...ofParent].some((of) => of.bad_debt_usd)
      ? [["Bad debt", (of: Outcome) => usd(of.bad_debt_usd)] as const]
      : []),
  ];
  return (
    <section class="card padded spaced">
      <h3>Outcomes</h3>
      {episode.outcomes.length === 0 ? (
        <p class="muted">It did not reach its end, so it has none.</p>
      ) : (
        <div class="scroll">
          <table aria-label="Outcomes">
            <thead>
              <tr>
                <th>Agent</th>
                {columns.map(([title]) => (
                  <th key={title} class="n">
                    {title}
                  </th>
                ))}
              </tr>
            </thead>
            <tbody>
              {episode.outcomes.map((outcome) => {
                const was = ofParent.find((other) => other.agent === outcome.agent);
                return (
                  <tr key={outcome.agent}>
                    <td class="strong">{outcome.agent}</td>
                    {columns.map(([title, show]) => (
                      <td key={title} class="n">
                        {show(outcome)}
                        {was && show(was) !== show(outcome) && <small>parent {show(was)}</small>}
                      </td>
                    ))}
                  </tr>
                );
              })}
            </tbody>
          </table>
        </div>
      )}
      <p>
        <small>
          {episode.description} The world is {episode.world}.
        </small>
      </p>
      <div class="command">
        <code>{episode.command}</code>
      </div>
    </section>
  );
}
