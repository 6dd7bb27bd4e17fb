// One run: its verdict, its variants or what it found, and its episodes.

import type { JSX } from "preact";
import type { Run } from "../answers";
import { useAnswer } from "../ask";
import { count, grouped } from "../format";
import { Loaded } from "../parts/States";
import { Prose } from "../parts/Prose";
import { Badge, Repeats, toneOf } from "../parts/Status";
import { episodeLink, useTitle } from "../route";
import { EpisodeTable } from "./EpisodeTable";
import { Caveats, nameOf, RunTally } from "./RunsView";
import { SearchResult } from "./SearchResult";
import { VariantDetail } from "./VariantDetail";
import { Variants } from "./Variants";

export function sentence({ verdict, tally, not_run, in_other_shards, broken, search }: Run): string {
  const all = count(tally.episodes, "episode");
  const unpassed = `${grouped(tally.episodes - tally.passed)} of ${all} did not pass`;
  switch (verdict) {
    case "running":
      return `${all} so far${not_run > 0 ? `, and ${grouped(not_run)} to go` : ""}.`;
    case "search":
      return (
        search?.told?.headline ??
        "This search stored no result: it was stopped, or it ended with an error that it printed."
      );
    case "failed":
      return `${unpassed}.${broken.length > 0 ? ` Broken: ${broken.join(", ")}.` : ""}`;
    case "incomplete":
      if (in_other_shards > 0)
        return `This shard has ${grouped(tally.episodes)} of ${count(tally.episodes + not_run + in_other_shards, "episode")}. Merge them all for a verdict.`;
      return `Of ${count(tally.episodes + not_run, "episode")}, ${grouped(tally.error)} could not be run or judged, and ${grouped(not_run)} never ran.`;
    case "unjudged":
      return `${all} ran to the end, with no property to check.`;
    case "passed": {
      const unchecked = tally.unchecked > 0 ? ` ${count(tally.unchecked, "episode")} had none to check.` : "";
      return tally.failed > 0
        ? `Every property held as often as it must, though ${unpassed}.${unchecked}`
        : `Every property held in ${count(tally.episodes - tally.unchecked, "episode")}.${unchecked}`;
    }
  }
}

function Heading({ run }: { run: Run }): JSX.Element {
  const { parent_id, branch_step } = run.tally;
  return (
    <section class={`card heading ${toneOf(run.verdict)}`}>
      <div class="grows">
        <h1>
          <Badge of={run.verdict} /> {nameOf(run)}
        </h1>
        <p class="lead">
          <Prose text={sentence(run)} /> <Caveats run={run} /> <Repeats {...run.tally} />
        </p>
        {parent_id && (
          <p>
            <a href={episodeLink(parent_id, { over: run.run_id, step: branch_step })}>
              See it drawn over its parent
            </a>
          </p>
        )}
        <code class="muted one-line">{run.command}</code>
      </div>
      {!run.search && <RunTally run={run} />}
    </section>
  );
}

function Contents({ run, params }: { run: Run; params: URLSearchParams }): JSX.Element {
  const hasFigures = !run.search && run.tally.episodes > 0;
  const figures = useAnswer("figures", hasFigures ? { run: run.run_id } : null, { isLive: true });
  const variants = figures.value?.scenarios ?? [];
  const named = variants.find((variant) => variant.inputs_id === params.get("variant"));
  const shown = named ?? variants.find((variant) => variant.exit_code !== 0) ?? variants[0];
  useTitle(nameOf(run));
  return (
    <>
      <Heading run={run} />
      {run.search && <SearchResult search={run.search} />}
      {hasFigures && (
        <Loaded asked={figures} what="Working out the statistics">
          {({ caveats }) => (
            <>
              {variants.length > 1 && <Variants variants={variants} shown={shown} params={params} />}
              {shown && <VariantDetail run={run} variant={shown} caveats={caveats} params={params} />}
            </>
          )}
        </Loaded>
      )}
      <EpisodeTable run={run} variants={variants} params={params} />
    </>
  );
}

export function RunView({ id, params }: { id: string; params: URLSearchParams }): JSX.Element {
  const asked = useAnswer("run", { run: id }, { isLive: true });
  return (
    <>
      <nav class="crumbs" aria-label="Where this is">
        <a href="#/">Runs</a> / {asked.value?.run_id ?? id}
      </nav>
      <Loaded asked={asked} what="Reading the run">
        {(run) => <Contents run={run} params={params} />}
      </Loaded>
    </>
  );
}
