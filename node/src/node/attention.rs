//! What a client has done in its turn and how it follows the chain, from which a daemon's turn is judged to be over.

use std::collections::{HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use crate::rpc::NEWS;
use crate::{Answer, Request};

const HEAD: &str = "eth_blockNumber";
const POLLS: [&str; 3] = [HEAD, "eth_getFilterChanges", NEWS];
/// The methods by which a strategy looks at the market. Fees, nonces and headers are only housekeeping.
const LOOKS: [&str; 10] = [
    "eth_call",
    "eth_getBalance",
    "eth_getStorageAt",
    "eth_getLogs",
    "eth_getFilterLogs",
    "eth_getBlockReceipts",
    "eth_simulateV1",
    "eth_estimateGas",
    "debug_traceCall",
    "gauntlet_call",
];

/// So many requests in a short time are work, even if their answers are all alike.
const BURST: usize = 200;

/// What has come of a process's asking for the head.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum HeadUse {
    #[default]
    NeverAsked,
    /// If a send comes next, this was only a part of sending, as it is in ethers.
    JustAsked,
    Asked,
    ActedOn,
}

/// What is known of a process from all its turns.
#[derive(Default)]
pub(crate) struct Habits {
    /// Until it is waited for in vain.
    pub polls_head: bool,
    /// Whether it looks into single blocks, and so must be told of each.
    pub scans_blocks: bool,
    head_use: HeadUse,
    /// The method of its last request.
    pub last_asked: Option<String>,
    /// How many turns in a row it has neither looked at the market nor written.
    pub idle_turns: u64,
}

impl Habits {
    /// Whether it took the first head as the one to wait for a change from.
    pub fn waits_for_next_head(&self) -> bool {
        matches!(self.head_use, HeadUse::JustAsked | HeadUse::Asked)
    }
}

pub(crate) struct Attention {
    pub habits: Habits,
    /// Whether it has asked anything of the chain in this turn.
    pub has_read: bool,
    /// Whether it has looked at the market, or written.
    pub has_looked: bool,
    /// Whether it has asked for news of the chain, as against reading a block for its fees.
    has_polled: bool,
    /// When it last wrote, or got an answer that it had not had in this turn.
    last_news: Instant,
    answers: HashSet<u64>,
    /// When its last requests came, up to a [`BURST`] of them.
    asked_at: VecDeque<Instant>,
    /// Whether it had stopped waiting for the last answer.
    pub hung_up: bool,
}

impl Default for Attention {
    fn default() -> Self {
        Self {
            habits: Habits::default(),
            has_read: false,
            has_looked: false,
            has_polled: false,
            last_news: Instant::now(),
            answers: HashSet::new(),
            asked_at: VecDeque::new(),
            hung_up: false,
        }
    }
}

impl Attention {
    pub fn begin_turn(&mut self) {
        *self = Self { habits: std::mem::take(&mut self.habits), ..Self::default() };
    }

    pub fn note(&mut self, request: &Request, answer: &Answer) {
        let mut hasher = DefaultHasher::new();
        (&request.method, &request.params, answer.as_ref().map_err(|error| &error.message)).hash(&mut hasher);
        if self.answers.insert(hasher.finish()) {
            self.note_news();
        }
        self.asked_at.truncate(BURST - 1);
        self.asked_at.push_front(Instant::now());
        let (method, habits) = (request.method.as_str(), &mut self.habits);
        let looks = LOOKS.contains(&method) || request.sends();
        habits.head_use = match habits.head_use {
            HeadUse::NeverAsked if method == HEAD => HeadUse::JustAsked,
            HeadUse::JustAsked if request.sends() => HeadUse::NeverAsked,
            HeadUse::JustAsked | HeadUse::Asked if looks => HeadUse::ActedOn,
            HeadUse::JustAsked => HeadUse::Asked,
            unchanged => unchanged,
        };
        habits.polls_head |= method == HEAD;
        habits.scans_blocks |= is_of_one_block(request);
        habits.last_asked = Some(method.to_owned());
        self.has_polled |= POLLS.contains(&method);
        self.has_looked |= looks;
        self.hung_up = request.reply.is_closed();
    }

    pub fn note_news(&mut self) {
        self.last_news = Instant::now();
    }

    pub fn has_burst_within(&self, time: Duration) -> bool {
        self.asked_at.get(BURST - 1).is_some_and(|asked| asked.elapsed() < time)
    }

    pub fn quiet_for(&self) -> Duration {
        self.last_news.elapsed()
    }

    /// Whether it follows the head, and has yet to learn of this turn's.
    pub fn is_behind(&self) -> bool {
        self.habits.polls_head && !self.has_polled
    }
}

fn is_of_one_block(Request { method, params, .. }: &Request) -> bool {
    let is_exact = |block: &serde_json::Value| block.as_str().is_some_and(|block| block.starts_with("0x"));
    match method.as_str() {
        "eth_getLogs" => {
            let filter = &params[0];
            is_exact(&filter["blockHash"])
                || (is_exact(&filter["fromBlock"]) && filter["fromBlock"] == filter["toBlock"])
        }
        "eth_getBlockByNumber" | "eth_getBlockByHash" => is_exact(&params[0]) && params[1] == true,
        "eth_getBlockReceipts" => is_exact(&params[0]),
        _ => false,
    }
}
