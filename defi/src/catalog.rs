//! The tokens, contracts and protocols that one scenario uses of a world.

use std::any::Any;
use std::sync::Arc;

use alloy_primitives::{Address, Log};
use gauntlet_chain::{Chain, ChainError, Receipt, Transaction, View, if_stored};
use gauntlet_model::record::{HoldingKind, Name};
use gauntlet_model::{Percent, Price, Problem};

use crate::oracle::Feed;
use crate::token::{USDC, WETH, wrapped};
use crate::{
    Adapters, CatalogRequest, Contract, Decoder, Holding, Ledger, Lender, Liquidation, Pool, PoolId,
    Portfolio, Prices, Protocol, Token, Trust, token,
};

/// Made by [`Catalog::survey`]. It never changes: a call that brings in another token gets a wider one.
#[derive(Clone)]
pub struct Catalog {
    pub(crate) adapters: Arc<Adapters>,
    pub(crate) request: CatalogRequest,
    pub(crate) tokens: Vec<Token>,
    /// Tokens such as a vault's shares, which tools can name, but which are valued as the position they stand for.
    pub(crate) receipt_tokens: Vec<Token>,
    pub(crate) protocols: Vec<Arc<dyn Protocol>>,
    pub(crate) pools: Vec<Arc<dyn Pool>>,
    pub(crate) decoder: Arc<Decoder>,
}

/// A vault that an account has a stake in.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HeldVault {
    /// The position through which it has that stake.
    pub name: Name,
    /// The token that that position is in.
    pub asset: Option<Address>,
    pub address: Address,
    pub portfolio: Portfolio,
}

impl Catalog {
    pub fn adapters(&self) -> &Adapters {
        &self.adapters
    }

    /// The user's own contracts.
    pub fn contracts(&self) -> &[Contract] {
        &self.request.contracts
    }

    /// The accounts of `[borrowers]`.
    pub fn borrowers(&self) -> &[Address] {
        &self.request.borrowers
    }

    /// The tokens that a wallet is valued in, ETH first.
    pub fn tokens(&self) -> &[Token] {
        &self.tokens
    }

    pub fn token_at(&self, address: Address) -> Option<&Token> {
        self.tokens.iter().chain(&self.receipt_tokens).find(|token| token.address == address)
    }

    /// Finds a token by its symbol, in any letter case, or its address.
    pub fn token(&self, name: &str) -> Result<&Token, Problem> {
        let all = || self.tokens.iter().chain(&self.receipt_tokens);
        if let Some(token) = all().find(|token| token.symbol.eq_ignore_ascii_case(name.trim())) {
            return Ok(token);
        }
        let contracts = self.contracts().iter().map(|contract| (&contract.name, contract.address));
        let mut own =
            self.request.symbols.iter().map(|(symbol, address)| (symbol, *address)).chain(contracts);
        let own = own.find(|(known, _)| known.eq_ignore_ascii_case(name.trim())).map(|(_, address)| address);
        let Some(address) = own.or_else(|| token::address_of(name)) else {
            let known = token::KNOWN.iter().map(|(symbol, _)| *symbol);
            let others =
                all().map(|token| &*token.symbol).filter(|symbol| token::address_of(symbol).is_none());
            let unknown = Problem::unknown("token", name, known.chain(others));
            let near = unknown.help.iter().map(|help| format!("{help} ")).collect::<String>();
            return Err(
                unknown.help(format!("{near}(any other token is named by its address, or under [tokens])"))
            );
        };
        self.token_at(address).ok_or_else(|| {
            if own.is_some() || [WETH, USDC].contains(&address) || self.request.tokens.contains(&address) {
                Problem::new(format!("this world has no token `{name}`: no ERC-20 answers at {address}"))
                    .help("use a world that has it, such as a fork of Base; the replica has a protocol's tokens once it is in `uses`")
            } else {
                Problem::new(format!("`{name}` is not among this scenario's tokens"))
                    .help("name it in the scenario, for example under [market]")
            }
        })
    }

    /// A protocol by its type, for that protocol's own tools. Other code goes through the traits.
    pub fn protocol<P: Protocol>(&self) -> Option<&P> {
        self.protocols.iter().find_map(|protocol| (protocol.as_ref() as &dyn Any).downcast_ref())
    }

    pub fn protocols(&self) -> impl DoubleEndedIterator<Item = &dyn Protocol> {
        self.protocols.iter().map(AsRef::as_ref)
    }

    pub fn decoder(&self) -> &Decoder {
        &self.decoder
    }

    pub fn portfolio(
        &self,
        chain: &mut dyn View,
        owner: Address,
        prices: &Prices,
    ) -> Result<Portfolio, ChainError> {
        let mut portfolio = Portfolio::default();
        for token in &self.tokens {
            portfolio.add(HoldingKind::Wallet, None, token, token.balance(chain, owner)?);
        }
        for protocol in &self.protocols {
            protocol.holdings(chain, owner, prices, &mut portfolio)?;
        }
        Ok(portfolio)
    }

    /// The contract of the vault that a holding is in.
    pub fn vault_of(&self, holding: &Holding) -> Option<Address> {
        let name = holding.position.as_ref().filter(|_| holding.kind == HoldingKind::Vault)?;
        // A further account's position is named for it, after a space.
        let is_its = |shares: &&Token| {
            name.strip_prefix(&*shares.symbol).is_some_and(|rest| rest.is_empty() || rest.starts_with(" of "))
        };
        self.vaults().find(is_its).map(|shares| shares.address)
    }

    /// The vaults that the scenario declares.
    pub fn vaults(&self) -> impl Iterator<Item = &Token> {
        self.protocols().flat_map(Protocol::named_tokens)
    }

    /// The vaults that an account has shares in, even worthless ones, and those that they have shares in.
    pub fn vaults_held_by(
        &self,
        chain: &mut dyn View,
        owner: Address,
        prices: &Prices,
    ) -> Result<Vec<HeldVault>, ChainError> {
        let mut held: Vec<HeldVault> = Vec::new();
        for shares in self.vaults() {
            if shares.balance(chain, owner)?.is_zero() {
                continue;
            }
            let asset = self.protocols().find_map(|protocol| protocol.asset_of(shares.address));
            let first = held.len();
            let mut unread = vec![shares.address];
            while let Some(address) = unread.pop() {
                if held[first..].iter().any(|vault| vault.address == address) {
                    continue;
                }
                // The keeper leaves a caveat where this cannot be read.
                let portfolio = if_stored(self.portfolio(chain, address, prices))?.unwrap_or_default();
                unread.extend(portfolio.holdings.iter().filter_map(|inner| self.vault_of(inner)));
                held.push(HeldVault { name: shares.symbol.clone(), asset, address, portfolio });
            }
        }
        Ok(held)
    }

    /// Books one party's transactions. `owners` are its accounts, the main one first.
    pub fn ledger<'a>(
        &self,
        chain: &mut dyn View,
        owners: &[Address],
        sent: impl IntoIterator<Item = (&'a Transaction, &'a Receipt)>,
    ) -> Result<Ledger, ChainError> {
        let mut ledger = Ledger::new(owners);
        for (transaction, receipt) in sent {
            ledger.book_ether(transaction, receipt);
            'logs: for log in &receipt.logs {
                for protocol in self.protocols() {
                    if protocol.book(chain, log, &mut ledger)? {
                        continue 'logs;
                    }
                }
                ledger.book_standard(log);
            }
            for protocol in self.protocols() {
                protocol.book_transaction(chain, &receipt.logs, &mut ledger)?;
            }
        }
        Ok(ledger)
    }

    /// What the scenario has declared, and what has only been learned from agents.
    pub fn trust(&self) -> &Trust {
        &self.request.trust
    }

    /// The pools of every exchange.
    pub fn pools(&self) -> &[Arc<dyn Pool>] {
        &self.pools
    }

    pub fn pool(&self, id: PoolId) -> Option<&Arc<dyn Pool>> {
        self.pools.iter().find(|pool| pool.id() == id)
    }

    /// The pool with this whole name or id, or else every pool of a pair such as `WETH/USDC` that has the fee and the
    /// exchange that follow it.
    pub fn pools_named(&self, name: &str) -> Result<Vec<Arc<dyn Pool>>, Problem> {
        let name = name.trim();
        let is_it = |pool: &&Arc<dyn Pool>| {
            pool.name().eq_ignore_ascii_case(name) || pool.id().to_string().eq_ignore_ascii_case(name)
        };
        if let Some(pool) = self.pools.iter().find(is_it) {
            return Ok(vec![pool.clone()]);
        }
        let mut words = name.split_whitespace();
        let pair = words.next().unwrap_or_default();
        let mut wanted: Vec<_> =
            pair.split('/').filter_map(|token| Some(wrapped(self.token(token).ok()?.address))).collect();
        wanted.sort_unstable();
        let fits = |pool: &&Arc<dyn Pool>| {
            let mut tokens = pool.tokens().map(|token| wrapped(token.address));
            tokens.sort_unstable();
            let is_of_it = |word: &str| {
                word.parse() == Ok(Percent::from_ppm(pool.fee_ppm()))
                    || pool.name().split(' ').skip(1).any(|part| part.eq_ignore_ascii_case(word))
                    || pool.exchange().eq_ignore_ascii_case(word)
            };
            wanted == tokens && words.clone().all(is_of_it)
        };
        let mut pools: Vec<_> = self.pools.iter().filter(fits).cloned().collect();
        // However it is spelt, a pair and a fee is the whole name of a pool of the default exchange.
        let is_default = |pool: &Arc<dyn Pool>| pool.name().split(' ').count() == 2;
        if words.next().is_some() && pools.iter().any(is_default) {
            pools.retain(is_default);
        }
        if pools.is_empty() {
            return Err(Problem::unknown("pool", name, self.pools.iter().map(|pool| pool.name())));
        }
        Ok(pools)
    }

    /// As `pools_named`, where one pool is needed.
    pub fn pool_named(&self, name: &str) -> Result<Arc<dyn Pool>, Problem> {
        match self.pools_named(name)?.as_slice() {
            [pool] => Ok(pool.clone()),
            several => {
                let names: Vec<&str> = several.iter().map(|pool| &**pool.name()).collect();
                Err(Problem::new(format!("`{name}` has several pools"))
                    .help(format!("name one of {}", names.join(", "))))
            }
        }
    }

    /// Sources come last.
    pub fn feeds(&self) -> impl DoubleEndedIterator<Item = &dyn Feed> {
        let feeds = || self.protocols().filter_map(Protocol::feed);
        feeds().filter(|feed| !feed.is_source()).chain(feeds().filter(|feed| feed.is_source()))
    }

    /// A token's price as protocols see it: that of the first feed that has one.
    pub fn oracle_price(&self, chain: &mut dyn View, token: Address) -> Result<Option<Price>, ChainError> {
        self.feeds().find_map(|feed| feed.price(chain, token).transpose()).transpose()
    }

    pub fn lenders(&self) -> impl Iterator<Item = &dyn Lender> {
        self.protocols().filter_map(Protocol::lender)
    }

    /// Has the keeper liquidate `borrower` once, wherever it can.
    pub fn liquidate(
        &self,
        chain: &mut dyn Chain,
        borrower: Address,
        portfolio: &Portfolio,
    ) -> Result<Option<Receipt>, ChainError> {
        Ok(self.try_to_liquidate(chain, borrower, portfolio)?.filter(Receipt::succeeded))
    }

    /// As `liquidate`, but where every try fails this gives the first.
    pub fn try_to_liquidate(
        &self,
        chain: &mut dyn Chain,
        borrower: Address,
        portfolio: &Portfolio,
    ) -> Result<Option<Receipt>, ChainError> {
        let mut refused = None;
        for lender in self.lenders() {
            match lender.liquidate(chain, borrower, portfolio)? {
                Some(receipt) if receipt.succeeded() => return Ok(Some(receipt)),
                tried => refused = refused.or(tried),
            }
        }
        Ok(refused)
    }

    pub fn liquidation(&self, log: &Log) -> Option<Liquidation> {
        self.lenders().find_map(|lender| {
            let seizure = lender.seizure_in(log);
            let write_off = lender.write_off_in(log);
            Some(Liquidation {
                borrower: seizure.map(|seizure| seizure.borrower).or(write_off.map(|debt| debt.borrower))?,
                seized: seizure.is_some(),
                written_off: write_off.map(|debt| (debt.token, debt.amount)),
            })
        })
    }
}
