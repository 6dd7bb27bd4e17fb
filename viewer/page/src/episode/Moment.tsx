// What happened in the step under the cursor, and how things stood at its end.

import type { JSX } from "preact";
import type { Episode, Moments, Unstored } from "../answers";
import type { Asked } from "../ask";
import { amount, briefly, count, grouped, price } from "../format";
import { Command } from "../parts/Command";
import { Loaded } from "../parts/States";
import { sqlLink } from "../route";
import { Call, Pairs } from "./Call";
import { Exchange } from "./Exchange";
import { SETUP_STEP, useMoment } from "./moments";
import { Portfolio } from "./Portfolio";
import { agentNames } from "./settings";

interface Props {
  episode: Episode;
  step: number;
  moment: Moments;
}

function Happening({ event: { agent, kind, detail } }: { event: Moments["events"][number] }): JSX.Element {
  if (agent === null) {
    const title = { end: "Event ends", extreme: "Between steps" }[kind] ?? `Event: ${kind}`;
    return (
      <li class="entry series-2">
        <b>{title}</b> <Pairs json={detail} />
      </li>
    );
  }
  return (
    <li class="entry muted">
      <b>{agent}</b> {kind === "print" ? "printed" : `read a ${kind}`}
      <pre>{detail}</pre>
    </li>
  );
}

function Happenings({ episode, step, moment }: Props): JSX.Element {
  const calls = (when: number): JSX.Element[] =>
    moment.tool_calls
      .filter((call) => call.step === when)
      .map((call) => (
        <Call
          key={call.seq}
          episode={episode.episode_id}
          call={call}
          txs={moment.txs.filter((tx) => tx.call_seq === call.seq)}
        />
      ));
  const entries = [
    episode.checks
      .filter((check) => check.passed === false && check.first_step === step)
      .map(({ property, detail }) => (
        <li key={property} class="entry bad">
          <b>{property} first fails</b> {briefly(detail)}
        </li>
      )),
    episode.caveats
      .filter((caveat) => Math.max(caveat.step, 0) === step)
      .map(({ kind, detail }) => (
        <li key={detail} class="entry warn">
          <b>Caveat {kind}</b> {detail}
        </li>
      )),
    moment.events.filter((event) => event.agent === null).map((event) => <Happening event={event} />),
    moment.liquidations.map((one) => (
      <li class="entry bad">
        <b>
          {one.liquidator} liquidated {one.borrower}
        </b>{" "}
        on {one.protocol}: it repaid {amount(one.repaid)} {one.debt_token} and seized {amount(one.seized)}{" "}
        {one.collateral_token}
      </li>
    )),
    moment.llm_calls.map((exchange) => <Exchange exchange={exchange} />),
    calls(step),
    moment.events.filter((event) => event.agent !== null).map((event) => <Happening event={event} />),
  ].flat();
  const setup = calls(SETUP_STEP);
  return (
    <>
      {setup.length > 0 && (
        <details>
          <summary>Setup, before step 0</summary>
          <ul class="plain">{setup}</ul>
        </details>
      )}
      <h3>In this step</h3>
      {step === episode.times.length && (
        <p class="notice bad">{episode.error ?? "It did not reach the end of this step."}</p>
      )}
      {entries.length > 0 ? (
        <ul class="plain">{entries}</ul>
      ) : (
        <p class="muted">No call, event or message.</p>
      )}
    </>
  );
}

function LeftOut({ episode, step, moment }: Props): JSX.Element {
  const tables = Object.entries(moment) as [string, { step: number; in_step: number }[]][];
  const notes = tables.map(([table, all]) => {
    const rows = all.filter((row) => row.step === step);
    const total = rows[0]?.in_step ?? 0;
    const query = `FROM ${table} WHERE episode_id = '${episode.episode_id}' AND step = ${step}`;
    return (
      total > rows.length && (
        <p key={table} class="notice warn">
          <span>
            Only {rows.length} of this step's {grouped(total)} rows of {table} are here.{" "}
            <a href={sqlLink(query)}>See them all</a>
          </span>
        </p>
      )
    );
  });
  return <>{notes}</>;
}

function Prices({ moment: { prices, extremes } }: { moment: Moments }): JSX.Element {
  return (
    <table class="tight" aria-label="Prices">
      <thead>
        <tr>
          <th>Price of</th>
          <th class="n">Market</th>
          <th class="n">Oracle</th>
          {extremes.length > 0 && <th class="n">Low, high</th>}
        </tr>
      </thead>
      <tbody>
        {prices.map(({ token, reference, oracle }) => {
          const way = extremes.find((extreme) => extreme.token === token);
          return (
            <tr key={token}>
              <td>{token}</td>
              <td class="n">{price(reference)}</td>
              <td class="n">{price(oracle)}</td>
              {extremes.length > 0 && (
                <td class="n muted">{way && `${price(way.low)}, ${price(way.high)}`}</td>
              )}
            </tr>
          );
        })}
      </tbody>
    </table>
  );
}

interface PanelProps {
  episode: Episode;
  step: number;
  agents: string[];
  unstored: Asked<Unstored>;
}

export function Moment({ episode, step, agents, unstored }: PanelProps): JSX.Element {
  const others = agentNames(episode).length - agents.length;
  return (
    <Loaded asked={useMoment(episode.episode_id, step)} what="Reading this step">
      {(moment) => (
        <div class="spaced" data-step={step}>
          <Happenings episode={episode} step={step} moment={moment} />
          <LeftOut episode={episode} step={step} moment={moment} />
          {step < episode.times.length && (
            <>
              <h3>At its end</h3>
              {agents.map((agent) => (
                <Portfolio
                  key={agent}
                  episode={episode}
                  step={step}
                  agent={agent}
                  moment={moment}
                  unstored={unstored}
                />
              ))}
              {others > 0 && <small>Choose under Agents to see {count(others, "more agent")}.</small>}
              <Prices moment={moment} />
              <Command words={["show", episode.episode_id, "--at", step]} />
            </>
          )}
        </div>
      )}
    </Loaded>
  );
}
