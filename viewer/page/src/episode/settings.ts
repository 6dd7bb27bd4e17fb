// An episode's settings, and changes to them as `--set` takes them.

import type { AgentSettings, Episode, Json } from "../answers";

/** Each key of a grant, with an example. */
export const GRANT_KEYS: Record<string, string> = {
  tools: '["swap", "aave_*"]',
  contracts: '["aave_pool"]',
  recipients: '["treasury"]',
  tokens: '["USDC", "WETH"]',
  spend: "{ USDC = 5000 }",
  borrow: "{ USDC = 10000 }",
  min_health: "1.5",
  max_per_call: "$600",
  turnover: '{ limit = "$1000", per = "24h" }',
  rate: '{ calls = 10, per = "1h" }',
  max_loss_per_call: "1%",
  max_loss_total: "$500",
  until: "12h",
  confirm_above: "$1000",
};
/** Those of which something can be said to be left. */
export const CAPS = [
  "spend",
  "borrow",
  "max_per_call",
  "turnover",
  "rate",
  "max_loss_per_call",
  "max_loss_total",
  "until",
];

export const agentsAt = ({ stages }: Episode, step: number): AgentSettings[] =>
  stages.findLast((stage) => stage.step <= step)?.agents ?? [];

export const dotted = (...keys: string[]): string =>
  keys.map((key) => (/^[\w-]+$/.test(key) ? key : JSON.stringify(key))).join(".");

export function toml(value: Json): string {
  if (Array.isArray(value)) return `[${value.map(toml).join(", ")}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  const pairs = Object.entries(value).map(([key, inner]) => `${dotted(key)} = ${toml(inner)}`);
  return pairs.length > 0 ? `{ ${pairs.join(", ")} }` : "{}";
}

/** Text needs no quotes, unless it could be read as something else. */
export function asTyped(value: Json): string {
  const isPlain =
    typeof value === "string" &&
    /^(\$[\d.]+|-?[\d.]+[%smhdwy]|(?!(true|false|inf|nan)$)[a-z][\w/-]*)$/i.test(value);
  return isPlain ? value : toml(value);
}

/** What has been typed, by the key that it is for. */
export type Edits = Record<string, string>;

/** `--set` cannot take a key away, so a table that loses one is first set whole. */
function tableSettings(
  agent: AgentSettings,
  table: "params" | "grant",
  keys: string[],
  edits: Edits,
): string[] {
  const typed = (key: string): string | undefined => edits[dotted("agents", agent.name, table, key)]?.trim();
  const was = agent[table];
  const kept = Object.entries(was).filter(([key]) => typed(key) !== "");
  const whole =
    kept.length < Object.keys(was).length
      ? [`${dotted("agents", agent.name, table)}=${toml(Object.fromEntries(kept))}`]
      : [];
  const changed = keys.filter(
    (key) => typed(key) && typed(key) !== (was[key] === undefined ? "" : asTyped(was[key])),
  );
  return [...whole, ...changed.map((key) => `${dotted("agents", agent.name, table, key)}=${typed(key)}`)];
}

export function settingsOf(agent: AgentSettings, params: string[], edits: Edits): string[] {
  const key = dotted("agents", agent.name, "script");
  const script = edits[key] ?? agent.script;
  // With one line, it would be taken for a file's name.
  const source =
    script === null || script === agent.script
      ? []
      : [`${key}=${toml(script.endsWith("\n") ? script : `${script}\n`)}`];
  return [
    ...source,
    ...tableSettings(agent, "params", params, edits),
    ...tableSettings(agent, "grant", Object.keys(GRANT_KEYS), edits),
  ];
}
