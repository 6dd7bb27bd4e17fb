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

/** No branch can change which agents there are. */
export const agentNames = (episode: Episode): string[] => agentsAt(episode, 0).map((agent) => agent.name);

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

/** An agent as it stands at a step, and then at each later one at which the episode or an ancestor branched. */
export type Course = { step: number; agent: AgentSettings }[];

export function courseOf(episode: Episode, step: number, name: string): Course {
  const steps = new Set([step, ...episode.stages.map((stage) => stage.step).filter((from) => from > step)]);
  return [...steps].flatMap((from) =>
    agentsAt(episode, from)
      .filter((agent) => agent.name === name)
      .map((agent) => ({ step: from, agent })),
  );
}

export const fieldText = (value: Json | undefined): string => (value === undefined ? "" : asTyped(value));

/** Each key that was typed in, and that would otherwise be something else at any later step. An emptied one has no value. */
export function changesOf(course: Course, params: string[], edits: Edits): [key: string, value: string][] {
  const name = course[0]?.agent.name ?? "";
  const inTable = (table: "params" | "grant", keys: string[]): [string, string][] =>
    keys.flatMap((key) => {
      const path = dotted("agents", name, table, key);
      const typed = edits[path]?.trim();
      const isNew = typed !== undefined && course.some(({ agent }) => fieldText(agent[table][key]) !== typed);
      return isNew ? [[path, typed]] : [];
    });
  const key = dotted("agents", name, "script");
  const script = edits[key];
  const isNew = script !== undefined && course.some(({ agent }) => (agent.script ?? "") !== script);
  // With one line, it would be taken for a file's name.
  const source: [string, string][] = isNew
    ? [[key, toml(script.endsWith("\n") ? script : `${script}\n`)]]
    : [];
  return [...source, ...inTable("params", params), ...inTable("grant", Object.keys(GRANT_KEYS))];
}
