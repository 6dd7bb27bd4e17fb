//! A world that is some RPC's state at one block, fetched as it is needed and cached on disk.

mod blocks;
mod cache;
mod earlier;
mod hints;
mod later_blocks;
mod later_logs;
mod limiter;
mod progress;
mod trouble;
mod upstream;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use alloy_primitives::{Address, B256, Log, U64, U256};
use parking_lot::{Condvar, Mutex, RwLock};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use self::blocks::Pin;
use self::cache::CacheFile;
pub use self::cache::{CachedBlock, cached_blocks};
pub use self::hints::Hints;
use self::trouble::{Kind, Trouble};
use self::upstream::LARGEST_BATCH;
pub use self::upstream::{ProviderPolicy, Upstream};
use crate::rpc::Question;
use crate::{
    Account, BASE, BASE_SEPOLIA, Block, ChainError, Code, Head, LogFilter, Sequel, State, StateKey, World,
    fees,
};

/// Prefetching keeps this many requests in flight, each for at least this many keys.
const PREFETCH_THREADS: usize = 8;
const PREFETCH_CHUNK: usize = 16;
/// A node with no archive keeps the state of this many blocks, or a few times as many.
const BLOCKS_WITHOUT_ARCHIVE: u64 = 128;
const ARCHIVE_PROBE_DEPTH: u64 = 2_000;

/// Holds upstream answers only: episodes write to their own overlays, never here.
pub struct Fork {
    head: Head,
    /// `None` when offline.
    upstream: Option<Arc<Upstream>>,
    known: RwLock<State>,
    file: Mutex<CacheFile>,
    /// Where what came after its block, and before it, is cached.
    later_folder: PathBuf,
    earlier: Mutex<earlier::Answers>,
    /// Keys that some worker is fetching, which the others wait for.
    in_flight: Mutex<BTreeSet<StateKey>>,
    landed: Condvar,
    /// State is asked for by block hash, which no reorg can change, unless the provider takes only numbers.
    by_number: AtomicBool,
    warnings: Vec<String>,
}

impl Fork {
    /// Finds the block and checks that its state can be had.
    pub fn open(upstream: Arc<Upstream>, pin: Pin, cache_dir: &Path) -> Result<Self, ChainError> {
        let head = upstream.find_head(pin)?;
        let mut fork = Self::at(head, Some(upstream.clone()), cache_dir)?;
        let is_cached = fork.known.read().contains(StateKey::Account(fees::L1_BLOCK));
        if !is_cached {
            fork.account(fees::L1_BLOCK)?;
            let warning = fork.lack_of_archive(&upstream);
            fork.warnings.extend(warning);
        }
        Ok(fork)
    }

    /// A node that has this block now may drop it before the run has read all that it needs.
    fn lack_of_archive(&self, upstream: &Upstream) -> Option<String> {
        let host = &self.head.origin;
        let number = self.head.block.number;
        let earlier =
            (number > BLOCKS_WITHOUT_ARCHIVE).then(|| number.saturating_sub(ARCHIVE_PROBE_DEPTH).max(1))?;
        let trouble = upstream.probe(("eth_getBalance", json!([fees::L1_BLOCK, U64::from(earlier)])))?;
        trouble.is_pruned().then(|| {
            format!(
                "{host} is not an archive node: it has no state for block {earlier} ({}). It may drop block \
                 {number} within half a minute, and episodes that need more of it then end in error; use an archive node",
                trouble.cause
            )
        })
    }

    /// A fork served from the cache alone. `host` decides between chains that have the same block number.
    pub fn offline(pin: Pin, host: Option<&str>, cache_dir: &Path) -> Result<Self, ChainError> {
        let cached: Vec<Head> = cached_blocks(cache_dir).into_iter().filter_map(|block| block.head).collect();
        let mut matches: Vec<&Head> = cached
            .iter()
            .filter(|head| match pin {
                Pin::Latest => true,
                Pin::Number(number) => head.block.number == number,
                Pin::Time(time) => (head.block.time..head.block.time + 2).contains(&time),
            })
            .collect();
        if matches.iter().any(|head| Some(head.origin.as_str()) == host) {
            matches.retain(|head| Some(head.origin.as_str()) == host);
        }
        let listed = |heads: Vec<&Head>| {
            let names = heads.iter().map(|head| format!("{} from {}", head.block.number, head.origin));
            Some(names.collect::<Vec<_>>().join(", "))
                .filter(|names| !names.is_empty())
                .unwrap_or("none".into())
        };
        match matches[..] {
            [head] if pin != Pin::Latest => Self::at(head.clone(), None, cache_dir),
            _ if pin == Pin::Latest => Err(ChainError::BadWorld(format!(
                "offline, the newest block cannot be looked up: name one with --block (cached: {})",
                listed(matches)
            ))),
            [] => Err(ChainError::Upstream(format!(
                "offline, and that block is not in the cache (cached: {})",
                listed(cached.iter().collect())
            ))),
            _ => Err(ChainError::BadWorld(format!(
                "offline, and the cache has different blocks of that number ({}): clear those not wanted",
                listed(matches)
            ))),
        }
    }

    /// A fork of a block that is already known, such as a stored episode's.
    pub fn at(head: Head, upstream: Option<Arc<Upstream>>, cache_dir: &Path) -> Result<Self, ChainError> {
        let (file, known, damage) = CacheFile::open(cache_dir, &head)?;
        let stranger = (!matches!(head.chain_id, BASE | BASE_SEPOLIA)).then(|| {
            format!(
                "{} serves chain id {}, which is neither Base ({BASE}) nor Base Sepolia ({BASE_SEPOLIA}); \
                 Base's rules and addresses are used all the same",
                head.origin, head.chain_id
            )
        });
        Ok(Self {
            head,
            upstream,
            known: RwLock::new(known),
            later_folder: file.later_folder(),
            earlier: Mutex::default(),
            file: Mutex::new(file),
            in_flight: Mutex::default(),
            landed: Condvar::new(),
            by_number: AtomicBool::new(false),
            warnings: damage.into_iter().chain(stranger).collect(),
        })
    }

    /// What the user should be told about this fork.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// All that is cached for this block.
    pub fn cached_state(&self) -> State {
        self.known.read().clone()
    }

    /// Fetches keys ahead of need, in parallel batches. A failure is left for whoever needs the key to meet.
    pub fn prefetch(&self, keys: &[StateKey]) {
        let Some(upstream) = &self.upstream else { return };
        let known = self.known.read();
        let missing: Vec<_> = keys.iter().copied().filter(|key| !known.contains(*key)).collect();
        drop(known);
        upstream.expect(missing.len());
        let size = missing.len().div_ceil(PREFETCH_THREADS).clamp(PREFETCH_CHUNK, LARGEST_BATCH);
        let chunks = Mutex::new(missing.chunks(size));
        let fetch_next = || {
            let chunk = chunks.lock().next();
            chunk.is_some_and(|chunk| self.fetch(chunk).is_ok())
        };
        std::thread::scope(|scope| {
            // Behind a provider that throttles, more requests at a time only get in each other's way.
            for _ in 1..PREFETCH_THREADS.min(missing.len().div_ceil(size)) {
                scope.spawn(|| while !upstream.has_throttled() && fetch_next() {});
            }
            while fetch_next() {}
        });
    }

    fn read<T>(&self, key: StateKey, find: impl Fn(&State) -> Option<T>) -> Result<T, ChainError> {
        loop {
            if let Some(value) = find(&self.known.read()) {
                return Ok(value);
            }
            self.fetch(&[key])?;
            let mut in_flight = self.in_flight.lock();
            self.landed.wait_while(&mut in_flight, |in_flight| in_flight.contains(&key));
        }
    }

    /// Fetches those of `keys` that are neither known nor on their way.
    fn fetch(&self, keys: &[StateKey]) -> Result<(), ChainError> {
        let claimed: Vec<_> = {
            let (mut in_flight, known) = (self.in_flight.lock(), self.known.read());
            keys.iter().copied().filter(|key| !known.contains(*key) && in_flight.insert(*key)).collect()
        };
        let Some(first) = claimed.first() else { return Ok(()) };
        let result = match &self.upstream {
            Some(upstream) => {
                self.download(upstream, &claimed).map_err(|trouble| self.explain(*first, &trouble))
            }
            None => {
                let place = format!("the cache of block {}, and the run is offline", self.head.block.number);
                Err(ChainError::Missing { key: *first, place })
            }
        };
        let result = result.and_then(|state| {
            self.file.lock().append(&state)?;
            self.known.write().extend(state);
            Ok(())
        });
        self.in_flight.lock().retain(|key| !claimed.contains(key));
        self.landed.notify_all();
        result
    }

    fn download(&self, upstream: &Upstream, keys: &[StateKey]) -> Result<State, Trouble> {
        let ask = |block: Value| {
            upstream.ask(&keys.iter().flat_map(|key| questions(*key, &block)).collect::<Vec<_>>())
        };
        let by_number = || ask(json!(U64::from(self.head.block.number)));
        let answers = if self.by_number.load(Ordering::Relaxed) {
            by_number()?
        } else {
            match ask(json!({ "blockHash": self.head.hash })) {
                Err(trouble) if trouble.kind == Kind::Refused && self.is_still_canonical(upstream) => {
                    by_number().inspect(|_| self.by_number.store(true, Ordering::Relaxed))?
                }
                answers => answers?,
            }
        };
        let malformed = || Trouble::new(Kind::Refused, "its answer is malformed");
        parse_answers(keys, answers).ok_or_else(malformed)
    }

    /// The provider, since `what` is not in the cache.
    fn upstream_for(&self, what: &str) -> Result<&Upstream, ChainError> {
        let lacking = || {
            ChainError::Upstream(format!(
                "{what} are not in the cache, and there is no RPC to fetch them from"
            ))
        };
        self.upstream.as_deref().ok_or_else(lacking)
    }

    fn is_still_canonical(&self, upstream: &Upstream) -> bool {
        let header = upstream.header(json!(U64::from(self.head.block.number)));
        header.is_ok_and(|header| header.is_some_and(|(_, hash)| hash == self.head.hash))
    }

    fn explain(&self, key: StateKey, trouble: &Trouble) -> ChainError {
        let host = &self.head.origin;
        let number = self.head.block.number;
        let cause = &trouble.cause;
        ChainError::Upstream(match trouble.is_pruned() {
            true => format!(
                "the state of block {number} is pruned at {host} ({cause}); use an archive node or a newer block"
            ),
            false => format!("could not fetch {key} from {host}: {cause}"),
        })
    }
}

fn questions(key: StateKey, block: &Value) -> Vec<Question> {
    match key {
        StateKey::Account(address) => ["eth_getBalance", "eth_getTransactionCount", "eth_getCode"]
            .map(|method| (method, json!([address, block])))
            .into(),
        StateKey::Slot(address, slot) => {
            vec![("eth_getStorageAt", json!([address, B256::from(slot), block]))]
        }
        StateKey::BlockHash(number) => vec![("eth_getBlockByNumber", json!([U64::from(number), false]))],
    }
}

fn parse_answers(keys: &[StateKey], answers: Vec<Value>) -> Option<State> {
    fn number<T: DeserializeOwned>(answer: Option<Value>) -> Option<T> {
        // `0x` would parse as zero, which it does not say.
        serde_json::from_value(answer.filter(|answer| answer.as_str().is_some_and(|text| text.len() > 2))?)
            .ok()
    }
    let mut answers = answers.into_iter();
    let mut state = State::default();
    for key in keys {
        match *key {
            StateKey::Account(address) => {
                let balance = number(answers.next())?;
                let nonce = number::<U64>(answers.next())?.to();
                let code = Code::new(answers.next()?.as_str()?.parse().ok()?);
                state.accounts.insert(address, Account { balance, nonce, code });
            }
            StateKey::Slot(address, slot) => state.slots.extend([((address, slot), number(answers.next())?)]),
            StateKey::BlockHash(block) => {
                state.block_hashes.extend([(block, number(answers.next()?.get("hash").cloned())?)]);
            }
        }
    }
    Some(state)
}

impl Sequel for Fork {
    fn blocks_at(&self, times: &[u64]) -> Result<Vec<Block>, ChainError> {
        self.later_blocks(times)
    }

    fn logs_until(
        &self,
        last: u64,
        filter: &LogFilter,
        each: &mut dyn FnMut(u64, &Log),
    ) -> Result<(), ChainError> {
        self.later_logs(last, filter, each)
    }
}

impl World for Fork {
    fn sequel(&self) -> Option<&dyn Sequel> {
        Some(self)
    }

    fn prequel(&self) -> Option<&dyn crate::Prequel> {
        Some(self)
    }

    fn head(&self) -> &Head {
        &self.head
    }

    fn account(&self, address: Address) -> Result<Account, ChainError> {
        self.read(StateKey::Account(address), |known| known.accounts.get(&address).cloned())
    }

    fn storage(&self, address: Address, slot: U256) -> Result<U256, ChainError> {
        self.read(StateKey::Slot(address, slot), |known| known.slots.get(&(address, slot)).copied())
    }

    fn prefetch(&self, keys: &[StateKey]) {
        Fork::prefetch(self, keys);
    }

    fn time_waited(&self) -> Duration {
        self.upstream.as_ref().map_or(Duration::ZERO, |upstream| upstream.time_waited())
    }

    fn block_hash(&self, number: u64) -> Result<B256, ChainError> {
        if number == self.head.block.number {
            return Ok(self.head.hash);
        }
        self.read(StateKey::BlockHash(number), |known| known.block_hashes.get(&number).copied())
    }
}
