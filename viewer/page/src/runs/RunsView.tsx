// The first screen: each run, with its verdict and caveats.

import type { JSX } from "preact";
import type { Run } from "../answers";
import { useAnswer } from "../ask";
import { count, grouped } from "../format";
import { Command } from "../parts/Command";
import { Empty, Loaded } from "../parts/States";
import { Prose } from "../parts/Prose";
import { Badge, CaveatBadge, Repeats, Tally } from "../parts/Status";
import { changed, runLink, useTitle, whole } from "../route";

const NAMES_SHOWN = 3;

export function nameOf({ search, tally }: Run): string {
  if (search) return `${search.kind} of ${search.scenario}`;
  const { scenarios, branch_step } = tally;
  const names = scenarios.length > NAMES_SHOWN ? count(scenarios.length, "scenario") : scenarios.join(", ");
  return branch_step === null
    ? names || "A run with no episodes"
    : `Branch of ${names} at step ${branch_step}`;
}

export function Caveats({ run: { search, tally, has_caveats_checked } }: { run: Run }): JSX.Element | null {
  if (!has_caveats_checked) return <CaveatBadge text="caveats were not looked for" />;
  // A search counts them over all that it ran, and not just what it stored.
  const episodes = search?.with_caveats ?? tally.with_caveats;
  const kinds = search?.caveats?.map((caveat) => caveat.kind) ?? tally.caveat_kinds;
  return episodes > 0 ? (
    <CaveatBadge text={`${grouped(episodes)} with caveats: ${kinds.join(", ")}`} />
  ) : null;
}

export function RunTally({ run: { tally, not_run, in_other_shards } }: { run: Run }): JSX.Element {
  return <Tally counts={tally} unchecked={tally.unchecked} missing={not_run + in_other_shards} />;
}

function Row({ run }: { run: Run }): JSX.Element {
  const told = run.search?.told;
  return (
    <tr>
      <td>
        <Badge of={run.verdict} />
      </td>
      <td class="grows">
        <a class="strong" href={runLink(run.run_id)}>
          {nameOf(run)}
        </a>
        <code class="muted one-line">{run.command}</code>
      </td>
      <td class="findings">
        {run.search ? (
          <div>
            <Prose text={told?.headline ?? "No result"} />
          </div>
        ) : (
          run.broken.length > 0 && <div class="bad tinted">Broke {run.broken.join(", ")}</div>
        )}
        {!run.search && run.tally.crashed + run.tally.timeout > 0 && (
          <div class="bad tinted">An agent {run.tally.crashed > 0 ? "crashed" : "timed out"}</div>
        )}
        {told && told.warnings.length > 0 && <CaveatBadge text={count(told.warnings.length, "warning")} />}{" "}
        <Caveats run={run} /> <Repeats {...run.tally} />
      </td>
      <td>
        {run.search ? <small>{grouped(run.tally.episodes)} kept as evidence</small> : <RunTally run={run} />}
      </td>
      <td class="n muted">{run.started_at.slice(0, 16)}</td>
    </tr>
  );
}

export function RunsView({ params }: { params: URLSearchParams }): JSX.Element {
  const page = whole(params, "page") ?? 0;
  useTitle("Runs");
  return (
    <>
      <h1>Runs</h1>
      <Loaded asked={useAnswer("runs", { page }, { isLive: true })} what="Reading the grimoire">
        {({ runs, has_more }) =>
          runs.length === 0 && page === 0 ? (
            <Empty>
              <p>There are no runs yet. Start one, and it will appear here as it goes.</p>
              <Command words={["run"]} />
            </Empty>
          ) : (
            <>
              <div class="card scroll">
                <table aria-label="Runs">
                  <thead>
                    <tr>
                      <th>Verdict</th>
                      <th>Run</th>
                      <th>Findings</th>
                      <th>Episodes</th>
                      <th class="n">Started (UTC)</th>
                    </tr>
                  </thead>
                  <tbody>
                    {runs.map((run) => (
                      <Row key={run.run_id} run={run} />
                    ))}
                  </tbody>
                </table>
              </div>
              <div class="pager">
                {page > 0 && <a href={changed({ page: page - 1 })}>Newer runs</a>}
                {has_more && <a href={changed({ page: page + 1 })}>Older runs</a>}
              </div>
            </>
          )
        }
      </Loaded>
    </>
  );
}
