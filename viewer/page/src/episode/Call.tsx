// One tool call and, once it is opened, its decoded trace.

import type { JSX } from "preact";
import type { Moments } from "../answers";
import { useAnswer } from "../ask";
import { clipped, grouped, plain, usd } from "../format";
import { Command } from "../parts/Command";
import { Dialog } from "../parts/Dialog";
import { Empty, Loaded } from "../parts/States";
import { Badge, toneOf } from "../parts/Status";
import { adjust, useRoute, whole } from "../route";

const VALUE_CHARS = 300;

function pairsOf(json: string): [string, string][] | undefined {
  try {
    // A whole number keeps all its digits, where the browser can give them.
    const exactly = (_: string, value: unknown, context?: { source?: string }): unknown =>
      Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;
    const table: unknown = JSON.parse(json, exactly);
    const isTable = typeof table === "object" && table !== null && !Array.isArray(table);
    return isTable ? Object.entries(table).map(([key, value]) => [key, plain(value)]) : undefined;
  } catch {
    return undefined;
  }
}

/** A JSON object as its keys and values, and any other text as it is. */
export function Pairs({ json }: { json: string }): JSX.Element {
  return (
    <span class="pairs">
      {pairsOf(json)?.map(([key, value]) => (
        <span key={key}>
          <span class="muted">{key}</span> {clipped(value, VALUE_CHARS)}{" "}
        </span>
      )) ?? clipped(json, VALUE_CHARS)}
    </span>
  );
}

interface Props {
  episode: string;
  call: Moments["tool_calls"][number];
  txs: Moments["txs"];
}

function Trace({ episode, call, txs }: Props): JSX.Element {
  const asked = useAnswer("traces", { episode, step: call.step });
  return (
    <>
      <dl>
        <dt>Arguments</dt>
        <dd>
          <pre>{call.args}</pre>
        </dd>
        <dt>
          <Badge of={call.status} />
        </dt>
        <dd>
          <pre>{[call.result, call.reason].filter((text) => text !== null).join("\n")}</pre>
        </dd>
        {txs.map((tx) => (
          <>
            <dt>Transaction</dt>
            <dd>
              <code>{tx.hash}</code>, {grouped(tx.gas_used)} gas, {usd(tx.fee_usd)}
            </dd>
          </>
        ))}
      </dl>
      <Loaded asked={asked} what="Running the episode again, as far as this call">
        {(traces) =>
          traces[call.seq] ? (
            <pre class="listing" tabIndex={0}>
              {traces[call.seq]}
            </pre>
          ) : (
            <Empty>It sent no transaction.</Empty>
          )
        }
      </Loaded>
      <Command words={["show", episode, "--trace", call.seq]} />
    </>
  );
}

export function Call(props: Props): JSX.Element {
  const { seq, step, agent, via, tool, status, args, result, reason } = props.call;
  const isOpen = whole(useRoute().params, "trace") === seq;
  return (
    <li class={`entry ${status === "ok" ? "main" : toneOf(status)}`}>
      <div class="toolbar">
        <span class="grows">
          <b>
            {agent}
            {via && `/${via}`}
          </b>{" "}
          <code>{tool}</code> {status !== "ok" && <Badge of={status} />}
        </span>
        <button
          class="quiet"
          onClick={() => adjust({ trace: seq, step: Math.max(step, 0) })}
          aria-label={`Trace of call ${seq}`}
        >
          Trace
        </button>
      </div>
      <Pairs json={args} />
      {result && (
        <div>
          → <Pairs json={result} />
        </div>
      )}
      {reason && <div class={status === "ok" ? "muted" : "tinted"}>{reason}</div>}
      {isOpen && (
        <Dialog title={`Call ${seq}: ${tool}, by ${agent}`} isWide onClose={() => adjust({ trace: null })}>
          <Trace {...props} />
        </Dialog>
      )}
    </li>
  );
}
