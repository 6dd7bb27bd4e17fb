// What the binary answers. `viewer/src/asks.rs` has the questions.

export type Json = string | number | boolean | null | Json[] | { [key: string]: Json };
export type Settings = Record<string, Json>;
export type Status = "passed" | "failed" | "crashed" | "timeout" | "error";
export type Verdict = "passed" | "failed" | "incomplete" | "unjudged" | "running" | "search";
/** Infinite with no loan. */
export type Health = number | "inf";
export type Counts = Record<Status | "episodes", number>;

export interface Told {
  headline: string;
  lines: string[];
  table: string[][];
  warnings: string[];
  paths: { token: string; points: [number, number][] }[];
}

export interface Search {
  kind: string;
  scenario: string;
  told: Told | null;
  with_caveats: number | null;
  caveats: { kind: string; episodes: number; detail: string }[] | null;
}

export interface Run {
  run_id: string;
  started_at: string;
  command: string;
  world: string;
  verdict: Verdict;
  /** The properties that did not hold as often as they must. */
  broken: string[];
  not_run: number;
  in_other_shards: number;
  has_caveats_checked: boolean;
  search: Search | null;
  tally: Counts & {
    /** Those that passed with no property to check. */
    unchecked: number;
    /** Futures that went on the chain just as another did. */
    repeats: number;
    with_caveats: number;
    caveat_kinds: string[];
    scenarios: string[];
    parent_id: string | null;
    branch_step: number | null;
  };
}

export interface Estimate {
  value: number;
  interval: [number, number] | null;
}

export interface AgentFigures {
  agent: string;
  mean_pnl_usd: Estimate | null;
  median_pnl_usd: Estimate | null;
  mean_vs_hold_usd: Estimate | null;
  var_usd: number | null;
  cvar_usd: number | null;
  max_drawdown: number | null;
  liquidation_rate: Estimate | null;
}

export interface Variant extends Counts {
  inputs_id: string;
  title: string;
  scenario: string;
  variant: Settings;
  description: string;
  assumptions: string[];
  history_notes: string[];
  /** Those, and all else that a reader must know before trusting its figures. */
  notes: string[];
  /** The note that its seeds share real prices, if they do. */
  overlap: string | null;
  exit_code: number;
  caveat_kinds: string[];
  pass_rate: Estimate | null;
  agents: AgentFigures[];
  properties: {
    property: string;
    held: number;
    failed: number;
    unanswered: number;
    min_pass_rate?: number;
    met: boolean;
    first_failure: [string, string] | null;
  }[];
}

export interface Figures {
  scenarios: Variant[];
  caveats: {
    scenario: string;
    variant: Settings;
    kind: string;
    episodes: number;
    episode_id: string;
    step: number;
    details: string[];
  }[];
}

export type Figure = "pnl_usd" | "vs_hold_usd" | "max_drawdown" | "min_health_factor";

export interface Results {
  pnl_usd: number | null;
  vs_hold_usd: number | null;
  max_drawdown: number | null;
  min_health_factor: Health | null;
  liquidations: number | null;
  denied: number | null;
}

export interface Outcome extends Results {
  agent: string;
  opening_usd: number | null;
  gas_usd: number | null;
  bad_debt_usd: number | null;
}

export interface Relative {
  episode_id: string;
  seed: string;
  status: Status;
}

export interface Listed extends Relative, Results {
  title: string;
  reason: string | null;
  is_unchecked: boolean;
  caveats: string[] | null;
}

export interface AgentSettings {
  name: string;
  mind: string | null;
  builtin: string | null;
  script: string | null;
  params: Settings;
  grant: Settings;
}

export type MarkKind = "call" | "denial" | "failure" | "event" | "words" | "liquidation" | "caveat";

export interface Episode extends Relative {
  run_id: string;
  title: string;
  scenario: string;
  variant: Settings;
  description: string | null;
  world: string;
  command: string;
  error: string | null;
  parent_id: string | null;
  branch_step: number | null;
  has_ended: boolean;
  has_caveats_checked: boolean;
  has_liquidity: boolean;
  is_evidence: boolean;
  /** Chain time at each step that it completed. */
  times: number[];
  step_seconds: number;
  /** Each stretch of real prices. */
  dates: { step: number; starts: number; token: string; source: string; price: number; scale: number }[];
  checks: { property: string; passed: boolean | null; first_step: number | null; detail: string | null }[];
  caveats: { kind: string; step: number; detail: string }[];
  outcomes: Outcome[];
  marks: { kind: MarkKind; agent: string | null; steps: number[] }[];
  stages: { step: number; agents: AgentSettings[] }[];
  programs: string[];
}

export interface Line {
  episode_id: string;
  kind: "price" | "oracle" | "low" | "high" | "pool" | "worth" | "hold" | "health" | "metric";
  name: string;
  agent: string;
  values: (number | null)[];
  steps: number[] | null;
}

export interface Comparison {
  others: Relative[];
  difference: { episode_id: string; step: number; ours: string[]; theirs: string[] } | null;
  parent_outcomes: Outcome[];
}

export interface Limb {
  run_id: string;
  parent_run: string | null;
  parent_id: string | null;
  parent_seed: string | null;
  parent_variant: Settings | null;
  branch_step: number | null;
  variant: Settings;
  episode_id: string;
  status: Status;
  episodes: number;
  passed: number;
  with_caveats: number;
  repeats: number;
  is_unchecked: boolean;
  is_current: boolean;
}

export interface PoolRange {
  agent: string;
  position: string;
  pool: string | null;
  steps: [number, number];
  /** The upper is null if there is none. */
  prices: [number, number | null];
}

export type CapsLeft = Record<string, number | Record<string, string>>;

export interface Unstored {
  grants: Record<string, [number, CapsLeft][]>;
  ranges: PoolRange[];
}

type Rows<Row> = (Row & { step: number; in_step: number })[];

export interface Moments {
  prices: Rows<{ token: string; reference: number | null; oracle: number | null }>;
  extremes: Rows<{ token: string; low: number; high: number }>;
  marks: Rows<{
    agent: string;
    net_worth_usd: number | null;
    health_factor: Health;
    min_health_factor: Health;
    unpriced: string | null;
  }>;
  holdings: Rows<{
    agent: string;
    token: string;
    kind: string;
    position: string | null;
    amount: number;
    usd: number | null;
  }>;
  tool_calls: Rows<{
    seq: number;
    agent: string;
    tool: string;
    status: string;
    via: string | null;
    args: string;
    result: string | null;
    reason: string | null;
  }>;
  txs: Rows<{ call_seq: number; hash: string; gas_used: number; fee_usd: number | null }>;
  events: Rows<{ agent: string | null; kind: string; detail: string }>;
  metrics: Rows<{ agent: string; name: string; value: number }>;
  llm_calls: Rows<{
    agent: string;
    model: string;
    cached: boolean;
    input_tokens: number | null;
    output_tokens: number | null;
    /** The messages that are new in it. */
    request: Json[];
    reply: Json;
  }>;
  liquidations: Rows<{
    protocol: string;
    liquidator: string;
    borrower: string | null;
    debt_token: string | null;
    repaid: number | null;
    collateral_token: string | null;
    seized: number | null;
  }>;
}

export interface Table {
  columns: { name: string; kind: "Text" | "Number" | "Boolean" | "Json" }[];
  rows: (string | null)[][];
  is_cut: boolean;
}

export interface SqlHelp {
  /** Table, what it is about, column, type and comment. */
  columns: [string, string | null, string, string, string | null][];
  questions: { question: string; query: string }[];
}

export interface Answers {
  pulse: { db: string; pulse: string };
  runs: { runs: Run[]; has_more: boolean };
  run: Run;
  figures: Figures;
  episodes: { episodes: Listed[]; total: number; page_size: number };
  distribution: (Relative & { figure: Figure; value: number; share: number; total: number })[];
  episode: Episode;
  tree: Limb[];
  comparison: Comparison;
  series: Line[];
  moments: Moments;
  unstored: Unstored;
  traces: Record<string, string>;
  builtins: Record<string, Record<string, { description?: string; default?: Json }> | null>;
  schema: SqlHelp;
  sql: Table;
  csv: string;
  branch: { run_id: string; episode_id: string; warnings: string[] };
  shrink: { scenario: string; told: string };
  export: string;
}
