//! What all agents of an episode share, apart from the chain.

use std::collections::BTreeMap;
use std::sync::Arc;

use alloy_primitives::{Address, B256, U256, hex};
use gauntlet_chain::Receipt;
use gauntlet_defi::oracle::Oracles;
use gauntlet_defi::token::wrapped;
use gauntlet_defi::{Catalog, Crowds, Names, Prices, Seizure, Token};
use gauntlet_model::record::{LogEntry, Name, SETUP_STEP};
use gauntlet_model::{CaveatKind, LiquidationRow, Price, Span, SwapRow};
use serde_json::Value;

use crate::Journal;

/// The functions that a time-weighted price is read by, as names and as selectors.
const POOL_HISTORY: [&str; 6] =
    ["observe", "observations", "snapshotCumulativesInside", "883bdbfd", "252c09d7", "a38807f2"];

fn mentions_any(value: &Value, words: &[&str]) -> bool {
    match value {
        Value::String(text) => words.iter().any(|word| text.contains(word)),
        Value::Array(items) => items.iter().any(|item| mentions_any(item, words)),
        Value::Object(table) => table.values().any(|item| mentions_any(item, words)),
        _ => false,
    }
}

/// It holds nothing of the future, so an agent may see all of it.
#[derive(Clone)]
#[non_exhaustive]
pub struct SharedState {
    pub catalog: Arc<Catalog>,
    /// Each agent's name and address.
    pub addresses: Arc<[(Name, Address)]>,
    /// Each contract that an agent owns, with that agent's name.
    pub owned: Vec<(Name, Address)>,
    pub step_length: Span,
    /// The reference prices.
    pub prices: Prices,
    /// By symbol, the prices of the steps before the first, the latest first, as far as a history tells them.
    pub earlier_prices: Arc<BTreeMap<Name, Vec<Price>>>,
    pub oracles: Arc<Oracles>,
    pub sequencer_is_down: bool,
    /// The number of the block that the step began with, where each transaction has a block of its own.
    #[doc(hidden)]
    pub opening_block: Option<u64>,
    /// The seed of the future that the episode is on. A branch can change it.
    pub seed: u64,
    /// The tokens that are there only in case a call names them, and that none has yet. The market leaves their pools
    /// alone until then.
    pub spare_tokens: Vec<Address>,
    #[doc(hidden)]
    pub crowds: Crowds,
    /// Whether the market has ever deferred a swap, which that pool's record of its prices then lacks.
    #[doc(hidden)]
    pub has_deferred: bool,
    pub journal: Journal,
}

impl SharedState {
    /// As it is before `setup`.
    pub fn new(
        catalog: Arc<Catalog>,
        addresses: Arc<[(Name, Address)]>,
        oracles: Arc<Oracles>,
        prices: Prices,
        step_length: Span,
        seed: u64,
    ) -> Self {
        Self {
            catalog,
            addresses,
            owned: Vec::new(),
            step_length,
            prices,
            earlier_prices: Arc::default(),
            oracles,
            sequencer_is_down: false,
            opening_block: None,
            seed,
            spare_tokens: Vec::new(),
            crowds: Crowds::new(),
            has_deferred: false,
            journal: Journal::default(),
        }
    }

    pub fn names(&self, me: Address) -> Names<'_> {
        Names::new(&self.catalog, &self.addresses, me)
    }

    /// What an amount is worth at the reference price, if its token has one.
    pub(crate) fn usd(&self, token: Address, raw: U256) -> Option<f64> {
        self.prices.usd(self.catalog.token_at(token)?, raw)
    }

    pub fn is_setup(&self) -> bool {
        self.journal.step == SETUP_STEP
    }

    /// Notes a request that asks a pool about its past, if that past has gaps. An agent that is known to do so from the start meets none.
    #[doc(hidden)]
    pub fn note_pool_history_read(&mut self, agent: &Name, request: &Value) {
        if !self.has_deferred || !mentions_any(request, &POOL_HISTORY) {
            return;
        }
        self.journal.caveat(CaveatKind::PoolHistorySkipped, agent, || {
            format!(
                "`{agent}` asked a pool for its past prices, some of which were deferred and never reached it; \
                 run the episode, or the one that it is a branch of, with pools = \"tracked\""
            )
        });
    }

    /// Puts a receipt in the digest, and its logs, swaps and liquidations in their tables. `source` is an agent,
    /// `keeper` or `event`. For an agent, `signed` is the number of its call and its transaction's hash.
    pub fn record(&mut self, source: &Name, signed: Option<(u32, B256)>, receipt: &Receipt) {
        self.journal.digest_receipt(receipt);
        let (call_seq, tx_hash) = signed.unzip();
        for log in &receipt.logs {
            let entry = LogEntry {
                step: self.journal.step,
                source: source.clone(),
                call_seq,
                tx_hash,
                log: log.clone(),
                decoded: self.catalog.decoder().log(log),
            };
            self.record_swap(&entry);
            self.record_liquidation(&entry);
            if let Some(protocol) = self.catalog.adapters().unused_in(log) {
                self.journal.caveat(CaveatKind::ProtocolNotInUse, &protocol.into(), || {
                    format!("`{source}` used {protocol}, which is neither valued nor tracked here; add it to `uses`")
                });
            }
            self.journal.add_log(entry);
        }
    }

    /// `entry` is the next row of `logs`.
    fn record_swap(&mut self, entry: &LogEntry) {
        let Some(swap) = self.catalog.adapters().swap_in(&entry.log) else { return };
        let pool = self.catalog.pool(swap.pool);
        let tokens = pool.map(|pool| {
            // `tokens` has no row for ETH, whose amounts the view could then not scale.
            let symbol =
                |token: &Token| self.catalog.token_at(wrapped(token.address)).unwrap_or(token).symbol.clone();
            let [first, second] = pool.tokens().map(symbol);
            if swap.sells_first { [first, second] } else { [second, first] }
        });
        self.journal.trades.swaps.push(SwapRow {
            step: entry.step,
            seq: self.journal.history.logs.len() as u32,
            source: entry.source.clone(),
            call_seq: entry.call_seq,
            pool: pool
                .map_or_else(|| swap.pool.to_string().to_lowercase().into(), |pool| pool.name().clone()),
            tokens,
            amount_in: swap.amount_in,
            amount_out: swap.amount_out,
        });
    }

    /// `entry` is the next row of `logs`.
    fn record_liquidation(&mut self, entry: &LogEntry) {
        for lender in self.catalog.lenders() {
            let Some(seizure) = lender.seizure_in(&entry.log) else { continue };
            let row = self.liquidation_row(lender.name(), &entry.source, &seizure);
            self.journal.trades.liquidations.push(row);
        }
    }

    /// Its `seq` is that of the next log.
    pub fn liquidation_row(&self, protocol: &str, liquidator: &Name, seizure: &Seizure) -> LiquidationRow {
        let agents = self.addresses.iter().chain(&self.owned).map(|(name, address)| (name, *address));
        let contracts = self.catalog.contracts().iter().map(|contract| (&contract.name, contract.address));
        let vaults = self.catalog.vaults().map(|shares| (&shares.symbol, shares.address));
        let agent = agents.chain(contracts).chain(vaults).find(|(_, address)| *address == seizure.borrower);
        let symbol = |token| self.catalog.token_at(token).map(|token| token.symbol.clone());
        LiquidationRow {
            step: self.journal.step,
            seq: self.journal.history.logs.len() as u32,
            protocol: protocol.into(),
            liquidator: liquidator.clone(),
            borrower: agent
                .map_or_else(|| hex::encode_prefixed(seizure.borrower).into(), |(name, _)| name.clone()),
            debt_token: symbol(seizure.debt_token),
            repaid: seizure.repaid,
            collateral_token: symbol(seizure.collateral_token),
            seized: seizure.seized,
        }
    }
}
