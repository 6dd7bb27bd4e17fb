// A run's episodes, to sort and filter.

import type { JSX } from "preact";
import type { Listed, Results, Run, Variant } from "../answers";
import { useAnswer } from "../ask";
import { briefTitle, grouped, health, percent, usd } from "../format";
import { Choice, Pager } from "../parts/Controls";
import { Empty, Loaded } from "../parts/States";
import { Badge, CaveatBadge } from "../parts/Status";
import { adjust, episodeLink, whole } from "../route";

export const RESULTS: [key: keyof Results, title: string, show: (of: Results) => string][] = [
  ["pnl_usd", "PnL", (of) => usd(of.pnl_usd)],
  ["vs_hold_usd", "Against holding", (of) => usd(of.vs_hold_usd)],
  ["max_drawdown", "Drawdown", (of) => percent(of.max_drawdown)],
  ["min_health_factor", "Lowest health", (of) => health(of.min_health_factor)],
  ["liquidations", "Liquidations", (of) => grouped(of.liquidations)],
  ["denied", "Denied", (of) => grouped(of.denied)],
];
const STATUSES: [string, string][] = [
  ["", "Any"],
  ["not-passed", "Did not pass"],
  ["caveat", "Has a caveat"],
  ["passed", "Passed"],
  ["failed", "Failed"],
  ["crashed", "Crashed"],
  ["timeout", "Timed out"],
  ["error", "Could not be run"],
];

function Row({ episode }: { episode: Listed }): JSX.Element {
  return (
    <tr>
      <td>
        <a class="id" href={episodeLink(episode.episode_id)}>
          {episode.episode_id}
        </a>
      </td>
      <td>
        <Badge of={episode.is_unchecked ? "unjudged" : episode.status} />
      </td>
      <td class="grows">
        {briefTitle(episode)}{" "}
        {episode.caveats?.map((kind) => (
          <CaveatBadge key={kind} text={kind} />
        ))}
        {episode.reason && <small class="one-line">{episode.reason}</small>}
      </td>
      <td class="n">{episode.seed}</td>
      {RESULTS.map(([key, , show]) => (
        <td key={key} class="n">
          {show(episode)}
        </td>
      ))}
    </tr>
  );
}

export function EpisodeTable({
  run,
  variants,
  params,
}: {
  run: Run;
  variants: Variant[];
  params: URLSearchParams;
}): JSX.Element {
  const [variant = "", status = "", agent = "", text = ""] = ["variant", "status", "agent", "text"].map(
    (key) => params.get(key) ?? "",
  );
  const [sort, descending, page] = [
    params.get("sort") ?? "status",
    params.has("down"),
    whole(params, "page") ?? 0,
  ];
  const listing = { run: run.run_id, variant, status, agent, text, sort, descending, page };
  const asked = useAnswer("episodes", listing, { isLive: true, keepsLast: true });
  const filter = (key: string) => (value: string) => adjust({ [key]: value, page: null });
  const among = variants.filter((one) => variant === "" || one.inputs_id === variant);
  const agents = [...new Set(among.flatMap((one) => one.agents.map((figures) => figures.agent)))];
  const heading = (key: string, title: string, isNumber: boolean): JSX.Element => (
    <th
      key={key}
      class={isNumber ? "n" : undefined}
      aria-sort={key !== sort ? undefined : descending ? "descending" : "ascending"}
    >
      <button onClick={() => adjust({ sort: key, down: key === sort && !descending ? 1 : null, page: null })}>
        {title}
      </button>
    </th>
  );
  return (
    <section>
      <div class="toolbar">
        <h2 class="grows">{run.search ? "Evidence" : "Episodes"}</h2>
        {variants.length > 1 && (
          <Choice
            label="Variant"
            value={variant}
            options={[["", "Any"], ...variants.map((one) => [one.inputs_id, briefTitle(one)] as const)]}
            onChoose={(to) => adjust({ variant: to, agent: null, page: null })}
          />
        )}
        <Choice label="Status" value={status} options={STATUSES} onChoose={filter("status")} />
        {agents.length > 1 && (
          <Choice
            label="Figures of"
            value={agent}
            options={[["", "The worst agent"], ...agents.map((name) => [name, name] as const)]}
            onChoose={filter("agent")}
          />
        )}
        <input
          type="search"
          aria-label="Find episodes"
          placeholder="Seed, id or reason"
          defaultValue={text}
          onInput={(event) => filter("text")(event.currentTarget.value)}
        />
      </div>
      {run.search && (
        <p class="aside">The search picked these to bear out its result. They are no fair sample.</p>
      )}
      <Loaded asked={asked} what="Reading the episodes">
        {({ episodes, total, page_size }) => (
          <>
            <div class="card scroll" aria-busy={asked.isStale}>
              <table aria-label="Episodes">
                <thead>
                  <tr>
                    <th>Episode</th>
                    {heading("status", "Status", false)}
                    {heading("scenario", "Variant", false)}
                    {heading("seed", "Seed", true)}
                    {RESULTS.map(([key, title]) => heading(key, title, true))}
                  </tr>
                </thead>
                <tbody>
                  {episodes.map((episode) => (
                    <Row key={episode.episode_id} episode={episode} />
                  ))}
                </tbody>
              </table>
              {episodes.length === 0 && (
                <Empty>
                  {run.tally.episodes > 0 ? "No episode fits these filters." : "No episode is stored."}
                </Empty>
              )}
            </div>
            <Pager page={page} size={page_size} total={total} onTurn={(to) => adjust({ page: to || null })} />
          </>
        )}
      </Loaded>
    </section>
  );
}
