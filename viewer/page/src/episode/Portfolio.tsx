// One agent at the end of a step: what it has, and what is left of its grant.

import type { JSX } from "preact";
import type { CapsLeft, Episode, Moments, Unstored } from "../answers";
import type { Asked } from "../ask";
import { amount, count, health, span, usd } from "../format";
import { Loaded } from "../parts/States";
import { inkOfAgent } from "./charts";
import { chainTime } from "./clock";
import { agentNames, agentsAt, asTyped, CAPS } from "./settings";

const PLACES: Record<string, string> = { lp: "liquidity", lp_fees: "fees", written_off: "written off" };

interface Props {
  episode: Episode;
  step: number;
  agent: string;
  moment: Moments;
  unstored: Asked<Unstored>;
}

function leftOf(key: string, left: CapsLeft[string] | undefined, now: number): string {
  if (left === undefined) return "";
  if (typeof left === "object") {
    const amounts = Object.entries(left).map(([token, rest]) => `${amount(Number(rest))} ${token}`);
    return amounts.join(", ") || "nothing";
  }
  if (key === "until") return left > now ? span(left - now) : "no time";
  return key === "rate" ? count(left, "write") : usd(left);
}

function Grant({ episode, step, agent, unstored }: Props): JSX.Element {
  const grant = Object.entries(agentsAt(episode, step).find((one) => one.name === agent)?.grant ?? {});
  if (grant.length === 0) return <small>It has no grant, so it can only read.</small>;
  const left = unstored.value?.grants[agent]?.findLast(([from]) => from <= step)?.[1];
  const hasCaps = grant.some(([key]) => CAPS.includes(key));
  return (
    <>
      <table class="tight" aria-label={`Grant of ${agent}`}>
        <thead>
          <tr>
            <th colSpan={2}>Grant</th>
            <th class="n">{hasCaps && "Left"}</th>
          </tr>
        </thead>
        <tbody>
          {grant.map(([key, value]) => (
            <tr key={key}>
              <td class="unbroken">{key}</td>
              <td class="muted">{Array.isArray(value) ? value.join(", ") : asTyped(value)}</td>
              <td class="n wraps">{leftOf(key, left?.[key], chainTime(episode, step))}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {hasCaps && (
        <Loaded asked={unstored} what="Running the episode again, to see what was left">
          {() => null}
        </Loaded>
      )}
    </>
  );
}

export function Portfolio(props: Props): JSX.Element {
  const { episode, step, agent, moment, unstored } = props;
  const own = <Row extends { agent: string }>(rows: Row[]): Row[] =>
    rows.filter((row) => row.agent === agent);
  const [mark] = own(moment.marks);
  const ranges = own(unstored.value?.ranges ?? []).filter(
    ({ steps }) => steps[0] <= step && step <= steps[1],
  );
  return (
    <section class="portfolio" aria-label={`Portfolio of ${agent}`}>
      <div class="toolbar">
        <b class="grows">
          <i class={`dot ${inkOfAgent(agentNames(episode), agent)}`} /> {agent}
        </b>
        {mark && mark.min_health_factor !== "inf" && (
          <span class={mark.min_health_factor < 1 ? "tinted bad" : "muted"}>
            health {health(mark.health_factor)}, lowest {health(mark.min_health_factor)}
          </span>
        )}
        <b>{usd(mark?.net_worth_usd)}</b>
      </div>
      {mark?.unpriced && (
        <p class="notice warn">{mark.unpriced} has no price, so its net worth is not known.</p>
      )}
      <table class="tight">
        <tbody>
          {own(moment.holdings)
            .filter((holding) => holding.amount !== 0)
            .map(({ kind, position, token, amount: held, usd: worth }) => (
              <tr key={`${kind} ${position} ${token}`}>
                <td class="muted">
                  {PLACES[kind] ?? kind}
                  {position && `, ${position}`}
                </td>
                <td class="n">
                  {amount(held)} {token}
                </td>
                <td class="n">{usd(worth)}</td>
              </tr>
            ))}
          {ranges.map(({ position, prices: [lower, upper] }) => (
            <tr key={position}>
              <td class="muted">range, {position}</td>
              <td class="n" colSpan={2}>
                {upper === null || upper > lower * 1e30
                  ? "every price"
                  : `${amount(lower)} to ${amount(upper)}`}
              </td>
            </tr>
          ))}
          {own(moment.metrics).map(({ name, value }, index) => (
            <tr key={index}>
              <td class="muted">recorded {name}</td>
              <td class="n" colSpan={2}>
                {amount(value)}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
      <Grant {...props} />
    </section>
  );
}
