//! `model = "chain"`: reading what really happened after a fork's block into the scenario's settings.

use std::collections::BTreeMap;
use std::sync::Arc;

use alloy_primitives::Log;
use gauntlet_chain::{Block, Chain, ChainError, LogFilter, Sequel, World};
use gauntlet_defi::token::{WETH, wrapped};
use gauntlet_defi::{Catalog, Pool, PoolId, Token};
use gauntlet_gate::SetupFailure;
use gauntlet_model::Problem;
use gauntlet_model::text::count;
use gauntlet_scenarios::Scenario;
use gauntlet_scenarios::market::{Bar, Recorded};

use super::gaps::is_dollar;
use crate::market::volume::{SWAP_COLUMNS, raw_at_par};

/// What is to be read for one token.
struct Wanted {
    /// Its key under `[market]`.
    name: String,
    token: Token,
    /// The pool that gives its price.
    source: Arc<dyn Pool>,
    /// The pools whose volume goes with it.
    pools: Vec<Arc<dyn Pool>>,
}

/// A pool as the logs so far leave it.
#[derive(Clone, Copy)]
struct Followed {
    raw_price: f64,
    /// How far its price has moved since its last swap was booked, in what a unit of liquidity takes of each token.
    taken: [f64; 2],
}

/// Leaves alone what the settings have already. Returns warnings.
pub(super) fn record(
    scenario: &mut Scenario,
    chain: &mut dyn Chain,
    catalog: &Catalog,
    world: &dyn World,
) -> Result<Vec<String>, SetupFailure> {
    let mut warnings = Vec::new();
    let mut blocks = None;
    // Ether comes first, since others may be quoted in it.
    let mut opening = BTreeMap::new();
    for wanted in all_wanted(scenario, chain, catalog)? {
        let blame = |problem: Problem| problem.at("model").at(&wanted.name).at("market");
        let quote = wanted.quote();
        let in_world = catalog.oracle_price(chain, quote.address)?;
        let unpriced =
            || blame(Problem::new(format!("{} has no price in this world, to quote it in", quote.symbol)));
        let quote_price = match opening.get(&wrapped(quote.address)) {
            Some(price) => *price,
            None => in_world.ok_or_else(unpriced)?.to_f64(),
        };
        let first = wanted.price(wanted.source.current_price(chain)?.to_raw()) * quote_price;
        opening.insert(wrapped(wanted.token.address), first);

        let settings = serde_json::json!([wanted.source.name(), scenario.step.0]).to_string();
        let has_it = scenario.market[&wanted.name].recorded().is_some_and(|recorded| {
            recorded.serves(&settings, scenario.end(), scenario.step)
                && recorded.origin == world.head().block.time
                && wanted.columns().all(|column| recorded.columns.contains(&column))
        });
        if has_it {
            continue;
        }
        let help = "give an RPC with --fork-url or `fork_url`, and a `date` or `block` under [world]";
        let sequel = world
            .sequel()
            .ok_or_else(|| blame(Problem::new("the chain's own history needs a fork").help(help)))?;
        let blocks = match &mut blocks {
            Some(blocks) => blocks,
            none => none.insert(step_blocks(scenario, world, sequel).map_err(|error| match error {
                ChainError::BadWorld(why) => SetupFailure::from(Problem::new(why).at("duration")),
                other => other.into(),
            })?),
        };
        let (bars, swaps) = wanted.read(chain, catalog, sequel, blocks, quote_price)?;
        let pool = wanted.source.name();
        if swaps == 0 && scenario.last_step() > 0 {
            warnings.push(format!(
                "the provider has no swap in {pool} in that time, so {} stands still; name another `pool`, or try another provider",
                wanted.name
            ));
        }
        scenario.notes.push(format!(
            "{}: {} in {pool}, in blocks {} to {}",
            wanted.name,
            count(swaps, "swap"),
            blocks[0].number + 1,
            blocks[blocks.len() - 1].number
        ));
        let recorded = Recorded {
            of: settings,
            origin: world.head().block.time,
            pool: Some(pool.to_string()),
            quote: (!is_dollar(quote, in_world)).then(|| quote.symbol.to_string()),
            base_fees: blocks.iter().map(|block| block.base_fee).collect(),
            columns: wanted.columns().collect(),
            ..Recorded::default()
        };
        scenario.record_chain(&wanted.name, recorded, &bars);
    }
    Ok(warnings)
}

/// The last block by each step's time.
fn step_blocks(
    scenario: &Scenario,
    world: &dyn World,
    sequel: &dyn Sequel,
) -> Result<Vec<Block>, ChainError> {
    let opening = world.head().block;
    let times: Vec<u64> =
        (1..=scenario.last_step()).map(|step| opening.time + step * scenario.step.0).collect();
    let later = sequel.blocks_at(&times)?.into_iter().zip(times).map(|(block, time)| Block { time, ..block });
    Ok([opening].into_iter().chain(later).collect())
}

fn all_wanted(
    scenario: &Scenario,
    chain: &mut dyn Chain,
    catalog: &Catalog,
) -> Result<Vec<Wanted>, SetupFailure> {
    let mut all = Vec::<Wanted>::new();
    for (name, market) in scenario.market.iter().filter(|(_, market)| market.is_of_chain()) {
        let blame = |problem: Problem| problem.at(name).at("market");
        let token = catalog.token(name).map_err(blame)?.clone();
        let is_it = |other: &&Token| wrapped(other.address) == wrapped(token.address);
        let has_it =
            |pool: &&Arc<dyn Pool>| pool.tokens().iter().any(is_it) && !pool.trade_topics().is_empty();
        let mut pools: Vec<_> = catalog.pools().iter().filter(has_it).cloned().collect();
        let source = match market.pool() {
            Some(named) => {
                let pool = catalog.pool_named(named).map_err(|problem| blame(problem.at("pool")))?;
                let no_history =
                    || blame(Problem::new(format!("{} has no history of {name}", pool.name())).at("pool"));
                pools.iter().find(|own| own.id() == pool.id()).cloned().ok_or_else(no_history)?
            }
            None => deepest(&token, &pools, chain, catalog)?.ok_or_else(|| {
                let message = format!("this world has no pool of {name} against a dollar or ether");
                blame(Problem::new(message).help("name one with `pool`").at("model"))
            })?,
        };
        pools.retain(|pool| {
            all.iter().flat_map(|earlier| &earlier.pools).all(|taken| taken.id() != pool.id())
        });
        all.push(Wanted { name: name.clone(), token, source, pools });
    }
    all.sort_by_key(|wanted| wrapped(wanted.token.address) != WETH);
    Ok(all)
}

/// In dollars, of those against a dollar or ether.
fn deepest(
    token: &Token,
    pools: &[Arc<dyn Pool>],
    chain: &mut dyn Chain,
    catalog: &Catalog,
) -> Result<Option<Arc<dyn Pool>>, ChainError> {
    let mut best = (0.0, None);
    for pool in pools {
        let side = usize::from(wrapped(pool.tokens()[0].address) == wrapped(token.address));
        let quote = pool.tokens()[side];
        let price = catalog.oracle_price(chain, wrapped(quote.address))?;
        let Some(price) = price.filter(|_| is_dollar(quote, price) || wrapped(quote.address) == WETH) else {
            continue;
        };
        let root = pool.current_price(chain)?.to_raw().sqrt();
        let reserve = pool.depth(chain)? as f64 * if side == 1 { root } else { 1.0 / root };
        let dollars = reserve / libm::exp10(f64::from(quote.decimals)) * price.to_f64();
        if dollars > best.0 {
            best = (dollars, Some(pool.clone()));
        }
    }
    Ok(best.1)
}

impl Wanted {
    fn is_first(&self) -> bool {
        wrapped(self.source.tokens()[0].address) == wrapped(self.token.address)
    }

    fn quote(&self) -> &Token {
        self.source.tokens()[usize::from(self.is_first())]
    }

    /// In its quote, from its source's raw price.
    fn price(&self, raw_price: f64) -> f64 {
        let price = raw_price / raw_at_par(&*self.source);
        if self.is_first() { price } else { 1.0 / price }
    }

    fn columns(&self) -> impl Iterator<Item = String> {
        self.pools.iter().flat_map(|pool| SWAP_COLUMNS.map(|column| format!("{} {column}", pool.name())))
    }

    /// A bar for each second in which anything was traded, and how many swaps its source had.
    fn read(
        &self,
        chain: &mut dyn Chain,
        catalog: &Catalog,
        sequel: &dyn Sequel,
        blocks: &[Block],
        quote_price: f64,
    ) -> Result<(Vec<Bar>, usize), ChainError> {
        let mut pools = self.pools.clone();
        pools.extend(pools.iter().all(|pool| pool.id() != self.source.id()).then(|| self.source.clone()));
        let mut followed = Vec::new();
        for pool in &pools {
            followed.push(Followed { raw_price: pool.current_price(chain)?.to_raw(), taken: [0.0; 2] });
        }
        let opening = self.price(self.source.current_price(chain)?.to_raw()) * quote_price;
        let mut prices = BTreeMap::from([(0, Bar::at(0, opening))]);
        let mut volumes = BTreeMap::<i64, Vec<f64>>::new();
        let mut swaps = 0;
        let mut each = |number: u64, log: &Log| {
            let Some(index) = pools.iter().position(|pool| pool.is_used_in(log)) else { return };
            let (pool, time) = (&pools[index], second_of(number, blocks));
            let is_source = pool.id() == self.source.id();
            if let Some(price) = pool.price_in(log).map(|price| price.to_raw()).filter(|price| *price > 0.0) {
                followed[index].move_to(price, pool.fee_ppm());
                if is_source {
                    let bar = Bar::at(time, self.price(price) * quote_price);
                    let earlier = prices.remove(&time);
                    prices.insert(time, earlier.map_or(bar.clone(), |earlier| earlier.followed_by(bar)));
                }
            }
            let Some(swap) = catalog.adapters().swap_in(log) else { return };
            swaps += usize::from(is_source);
            let side = usize::from(!swap.sells_first);
            let taken = std::mem::take(&mut followed[index].taken)[side];
            let columns =
                volumes.entry(time).or_insert_with(|| vec![0.0; self.pools.len() * SWAP_COLUMNS.len()]);
            if let Some(columns) = columns.chunks_mut(SWAP_COLUMNS.len()).nth(index) {
                columns[side] += f64::from(swap.amount_in);
                columns[side + 2] += taken;
            }
        };
        for filter in filters(&pools) {
            sequel.logs_until(blocks[blocks.len() - 1].number, &filter, &mut each)?;
        }
        for (time, traded) in volumes {
            let held = prices.range(..=time).next_back().map_or(opening, |(_, bar)| bar.price);
            prices.entry(time).or_insert_with(|| Bar::at(time, held)).volumes = traded;
        }
        Ok((prices.into_values().collect(), swaps))
    }
}

impl Followed {
    fn move_to(&mut self, raw_price: f64, fee_ppm: u32) {
        let [from, to] = [std::mem::replace(&mut self.raw_price, raw_price), raw_price].map(f64::sqrt);
        let kept = 1.0 - f64::from(fee_ppm) / 1e6;
        self.taken = [1.0 / to - 1.0 / from, to - from].map(|taken| taken.max(0.0) / kept);
    }
}

/// The scenario's second of a block. Between two steps, blocks are taken to come at an even pace.
fn second_of(number: u64, blocks: &[Block]) -> i64 {
    let step = blocks.partition_point(|block| block.number < number).clamp(1, blocks.len() - 1);
    let (before, after) = (blocks[step - 1], blocks[step]);
    let into_step = ((number - before.number) * (after.time - before.time))
        .div_ceil((after.number - before.number).max(1));
    (before.time - blocks[0].time + into_step) as i64
}

/// One for the pools that are contracts of their own, and one for each contract that holds others.
fn filters(pools: &[Arc<dyn Pool>]) -> Vec<LogFilter> {
    let mut filters = BTreeMap::<_, LogFilter>::new();
    for pool in pools {
        let (holder, id) = match pool.id() {
            PoolId::Contract(_) => (None, None),
            PoolId::Within { contract, id } => (Some(contract), Some(id)),
        };
        let filter = filters.entry(holder).or_default();
        filter.topics.resize(1 + usize::from(id.is_some()), Vec::new());
        filter.address.push(pool.id().contract());
        filter.topics[0].extend(pool.trade_topics());
        filter.topics.iter_mut().skip(1).for_each(|ids| ids.extend(id));
    }
    for filter in filters.values_mut() {
        filter.address.sort_unstable();
        filter.address.dedup();
        for topics in &mut filter.topics {
            topics.sort_unstable();
            topics.dedup();
        }
    }
    filters.into_values().collect()
}
