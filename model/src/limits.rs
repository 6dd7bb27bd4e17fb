//! Sizes past which input is refused at once. `docs/scenarios.md` lists them.

pub const MAX_STEPS: u64 = 1_000_000;
pub const MAX_AGENTS: usize = 1_000;
/// The keeper values each of them at every step.
pub const MAX_BORROWERS: u32 = 1_000;
/// Steps times agents. An episode is held in memory until it ends, so this bounds a worker's memory.
pub const MAX_MARKS: u64 = 5_000_000;
pub const MAX_VARIANTS: u64 = 10_000;
/// In one run.
pub const MAX_EPISODES: u64 = 10_000_000;
pub const MAX_WORKERS: usize = 1_024;
/// By one agent in one turn.
pub const MAX_CALLS_PER_TURN: usize = 10_000;
/// In any duration.
pub const MAX_YEARS: u64 = 100;
pub const MAX_SCENARIO_BYTES: u64 = 16 << 20;
pub const MAX_STATE_BYTES: u64 = 1 << 30;
/// A script, an artifact or an ABI.
pub const MAX_ATTACHMENT_BYTES: u64 = 64 << 20;
pub const MAX_PRICE_FILE_BYTES: u64 = 512 << 20;
pub const MAX_PRICE_ROWS: usize = 10_000_000;
/// Of one history, stored with a scenario.
pub const MAX_RECORDED_ROWS: usize = 2_000_000;
/// Metrics and printed lines, by all agents in one episode.
pub const MAX_NOTES: usize = 5_000_000;
/// Of calls, their replies, printed lines and the names of metrics, in one episode.
pub const MAX_TEXT_BYTES: usize = 1 << 30;
/// Of a script in one turn.
pub const MAX_OPERATIONS: u64 = 5_000_000;
/// The accounts of one agent, each of which is valued at every call.
pub const MAX_OWNED: usize = 100;
/// In one episode, and the text of their data and arguments as it is stored.
pub const MAX_LOGS: usize = 2_000_000;
pub const MAX_LOG_BYTES: usize = 512 << 20;
/// Of the accounts, slots and code that one episode reads or makes.
pub const MAX_TOUCHED_BYTES: usize = 256 << 20;
/// What a script keeps in `memory`, and what it may take up beyond that in a turn.
pub const MAX_SCRIPT_BYTES: usize = 256 << 20;

/// What one row's text counts for towards a limit. DuckDB stores 2,048 rows at a time, so long ones take far more memory.
pub fn weight_of_text(bytes: usize) -> usize {
    if bytes > 8 << 10 { 4 * bytes } else { bytes }
}
