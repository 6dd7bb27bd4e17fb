// One episode: its timeline, the moment under the cursor, and its branches.

import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { Comparison, Episode } from "../answers";
import { useAnswer } from "../ask";
import { Choice } from "../parts/Controls";
import { Loaded } from "../parts/States";
import { adjust, runLink, useTitle } from "../route";
import { BranchForm } from "./BranchForm";
import { AGENTS_DRAWN, chartsOf } from "./charts";
import { firstFailure, lastStep } from "./clock";
import { Difference, Futures, Outcomes } from "./Compared";
import { useCursor, useKeys } from "./cursor";
import { Heading } from "./Heading";
import { Moment } from "./Moment";
import { agentNames, CAPS } from "./settings";
import { Timeline } from "./Timeline";
import type { Flag } from "./Timeline";
import { Tree } from "./Tree";

function flagsOf(episode: Episode, { others, difference }: Comparison): Flag[] {
  const failure = firstFailure(episode);
  const hasStep = episode.checks.some((check) => check.passed === false && check.first_step !== null);
  const isBesideParent = others[0]?.episode_id === episode.parent_id;
  const flags = [
    {
      step: isBesideParent && episode.branch_step !== difference?.step ? episode.branch_step : null,
      label: "Branched",
      ink: "muted",
    },
    { step: difference?.step, label: "First difference", ink: "series-2" },
    {
      step: failure,
      label: !episode.has_ended ? "Stopped" : hasStep ? "First failure" : "Failed at the end",
      ink: "bad",
    },
  ];
  return flags.filter((flag): flag is Flag => typeof flag.step === "number");
}

/** Any that a failure names come first. */
function agentsInOrder(episode: Episode): string[] {
  const details = episode.checks.filter((check) => !check.passed).map((check) => check.detail ?? "");
  const isNamed = (name: string): number =>
    Number(
      details.some((detail) => detail.startsWith(`${name}: `)) ||
        episode.error?.includes(`\`${name}\``) === true,
    );
  return agentNames(episode).toSorted((one, other) => isNamed(other) - isNamed(one));
}

interface Props {
  episode: Episode;
  comparison: Comparison;
  params: URLSearchParams;
}

function Contents({ episode, comparison, params }: Props): JSX.Element {
  const id = episode.episode_id;
  const [over, chosen, isBranching] = [params.get("over"), params.get("agent") ?? "", params.has("branch")];
  const everyone = useMemo(() => agentsInOrder(episode), [episode]);
  const agents = useMemo(
    () => (everyone.includes(chosen) ? [chosen] : everyone.slice(0, AGENTS_DRAWN)),
    [everyone, chosen],
  );
  const series = useAnswer("series", {
    episode: id,
    agents,
    others: comparison.others.map((other) => other.episode_id),
  });
  const hasCaps = episode.stages.some((stage) =>
    stage.agents.some(({ grant }) => CAPS.some((key) => key in grant)),
  );
  const unstored = useAnswer(
    "unstored",
    (hasCaps || episode.has_liquidity) && episode.times.length > 0 ? { episode: id } : null,
  );
  const tree = useAnswer("tree", { episode: id }, { isLive: true });

  const last = lastStep(episode);
  const ranges = episode.has_liquidity ? unstored.value?.ranges : undefined;
  // Another episode may last longer.
  const end = useMemo(
    () =>
      (series.value ?? []).reduce(
        (most, line) => Math.max(most, line.steps?.at(-1) ?? line.values.length - 1),
        last,
      ),
    [series.value],
  );
  const charts = useMemo(
    () =>
      chartsOf({
        episode,
        lines: series.value ?? [],
        agents,
        others: comparison.others,
        ranges: ranges ?? [],
        length: end + 1,
      }),
    [series.value, ranges],
  );
  const flags = useMemo(() => flagsOf(episode, comparison), [episode, comparison]);
  const liquidation = episode.marks.find((mark) => mark.kind === "liquidation")?.steps[0];
  const failure = firstFailure(episode);
  const start =
    failure === last && episode.has_ended
      ? (liquidation ?? last)
      : (failure ?? comparison.difference?.step ?? 0);
  const cursor = useCursor(params, start, last, end);
  const showBranch = (isShown: boolean): void => adjust({ branch: isShown ? 1 : null, step: cursor.step });
  useKeys({ b: () => showBranch(!isBranching) });
  useTitle(`${episode.scenario}, seed ${episode.seed}`);

  return (
    <>
      <Heading episode={episode} over={over}>
        {everyone.length > 1 && (
          <Choice
            label="Agents"
            value={chosen}
            options={[
              ["", everyone.length > AGENTS_DRAWN ? `First ${AGENTS_DRAWN}` : "All"],
              ...everyone.map((name) => [name, name] as const),
            ]}
            onChoose={(to) => adjust({ agent: to })}
          />
        )}
      </Heading>
      <div class="episode">
        <div class="spaced">
          {over && <Futures run={over} drawn={comparison.others.length} agent={agents[0]} />}
          <Timeline episode={episode} charts={charts} flags={flags} cursor={cursor}>
            <Loaded asked={series} what="Reading its steps">
              {() =>
                episode.has_liquidity && (
                  <Loaded asked={unstored} what="Running the episode again, to find its ranges">
                    {() => null}
                  </Loaded>
                )
              }
            </Loaded>
          </Timeline>
          <Difference episode={episode} comparison={comparison} />
          <Outcomes episode={episode} ofParent={comparison.parent_outcomes} />
        </div>
        <aside class="spaced">
          <Tree limbs={tree.value ?? []} over={over} />
          <section class="card padded spaced" aria-label="At the cursor">
            <div class="group">
              <button aria-pressed={!isBranching} onClick={() => showBranch(false)}>
                This moment
              </button>
              <button aria-pressed={isBranching} onClick={() => showBranch(true)}>
                Branch from here
              </button>
            </div>
            {isBranching ? (
              <BranchForm episode={episode} step={cursor.step} firstAgent={agents[0]} />
            ) : (
              <Moment episode={episode} step={cursor.step} agents={agents} unstored={unstored} />
            )}
          </section>
        </aside>
      </div>
    </>
  );
}

export function EpisodeView({ id, params }: { id: string; params: URLSearchParams }): JSX.Element {
  const asked = useAnswer("episode", { episode: id });
  const episode = asked.value;
  const comparison = useAnswer(
    "comparison",
    episode ? { episode: episode.episode_id, over: params.get("over") } : null,
    { keepsLast: true },
  );
  return (
    <>
      <nav class="crumbs" aria-label="Where this is">
        <a href="#/">Runs</a> /{" "}
        {episode && (
          <>
            <a href={runLink(episode.run_id)}>{episode.run_id}</a> /{" "}
          </>
        )}
        {episode?.episode_id ?? id}
      </nav>
      <Loaded asked={asked} what="Reading the episode">
        {(found) => (
          <Loaded asked={comparison} what="Reading the episode">
            {(compared) => <Contents episode={found} comparison={compared} params={params} />}
          </Loaded>
        )}
      </Loaded>
    </>
  );
}
