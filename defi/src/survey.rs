//! Making a [`Catalog`]: asking a world about the tokens and protocols that a scenario wants.

use std::collections::BTreeSet;
use std::sync::Arc;

use alloy_primitives::{Address, Log};
use gauntlet_chain::{ChainError, View};

use crate::abi::{event, try_view};
use crate::token::{ETH, IErc20, USDC, WETH};
use crate::{Adapters, Catalog, CatalogRequest, Token, token};

impl Catalog {
    /// `what` is the protocols to look for and a request, as a pair. Release 1 gave a `Wanted`, which still serves.
    pub fn survey(
        chain: &mut dyn View,
        what: impl Into<(Arc<Adapters>, CatalogRequest)>,
    ) -> Result<Self, ChainError> {
        let (adapters, mut request) = what.into();
        add_implied_tokens(chain, &adapters, &mut request)?;
        let mut decoder = adapters.decoder();
        for contract in &request.contracts {
            Arc::make_mut(&mut decoder).learn(&contract.abi);
        }
        // A receipt token brings in the token that it stands for, whose pools and reserves must then be found too.
        loop {
            let tokens = read_tokens(chain, &request)?;
            let mut protocols = Vec::new();
            for adapter in adapters.in_use() {
                protocols.extend(adapter.find_all(chain, &tokens, &request)?);
            }
            let mut catalog = Self {
                adapters: adapters.clone(),
                request,
                tokens,
                receipt_tokens: Vec::new(),
                pools: protocols.iter().flat_map(|protocol| protocol.tradable_pools()).collect(),
                protocols,
                decoder: decoder.clone(),
            };
            let underlying = catalog.set_receipt_tokens_apart(chain)?;
            if underlying.is_empty() {
                return catalog.check_pool_names().map(|()| catalog);
            }
            request = catalog.request;
            request.tokens.extend(underlying);
        }
    }

    /// The same tokens and contracts, with other protocols.
    pub fn with_adapters(&self, chain: &mut dyn View, adapters: Arc<Adapters>) -> Result<Self, ChainError> {
        Self::survey(chain, (adapters, self.request.clone()))
    }

    /// Moves receipt tokens out of the wallet's list, and returns the underlying tokens that it lacks.
    fn set_receipt_tokens_apart(&mut self, chain: &mut dyn View) -> Result<Vec<Address>, ChainError> {
        let mut lacking = Vec::new();
        for token in self.tokens.clone().into_iter().filter(|token| !token::is_plain(token.address)) {
            for protocol in &self.protocols {
                let underlying = protocol.underlying(chain, token.address)?;
                if underlying.is_some() || protocol.counts(token.address) {
                    self.tokens.retain(|other| *other != token);
                    self.receipt_tokens.push(token.clone());
                }
                lacking.extend(
                    underlying.filter(|asset| {
                        ![WETH, USDC].contains(asset) && !self.request.tokens.contains(asset)
                    }),
                );
            }
        }
        Ok(lacking)
    }

    /// Rows and scenarios tell pools apart by name.
    fn check_pool_names(&self) -> Result<(), ChainError> {
        let mut seen = BTreeSet::new();
        match self.pools.iter().find(|pool| !seen.insert(pool.name())) {
            Some(pool) => Err(ChainError::BadWorld(format!(
                "two pools are named {}; end each name with that of its exchange",
                pool.name()
            ))),
            None => Ok(()),
        }
    }

    /// A catalog that also has the tokens and markets that these logs show `owners` dealing in, and the pools that they
    /// open. `None` if this one lacks none of them. What is made in `setup` is the scenario's own doing.
    pub fn widened_for<'a>(
        &self,
        chain: &mut dyn View,
        owners: &[Address],
        logs: impl IntoIterator<Item = &'a Log>,
        is_setup: bool,
    ) -> Result<Option<Self>, ChainError> {
        let mut wider: Option<CatalogRequest> = None;
        let mut tokens = Vec::new();
        for log in logs {
            let moves_theirs =
                |moved: IErc20::Transfer| owners.contains(&moved.from) || owners.contains(&moved.to);
            if !self.knows(log.address) && event(log).is_some_and(moves_theirs) {
                tokens.push(log.address);
            }
            if self.adapters.opens_pool(log) && !self.request.pool_openings.contains(log) {
                wider.get_or_insert_with(|| self.request.clone()).pool_openings.push(log.clone());
            }
            for adapter in self.adapters.in_use() {
                let made = adapter.market_made_in(log).filter(|_| !is_setup);
                if let Some(id) = made.filter(|id| !self.trust().made_markets.contains(id)) {
                    wider.get_or_insert_with(|| self.request.clone()).trust.made_markets.insert(id);
                }
                let is_theirs = || owners.iter().any(|owner| log.topics().contains(&owner.into_word()));
                let Some(id) = adapter.market_in(log).filter(|_| is_theirs()) else { continue };
                let of_market = adapter.market_tokens(chain, id)?;
                let is_known = self.request.markets_of(adapter.name()).contains(&id);
                if !is_known || of_market.iter().any(|token| !self.knows(*token)) {
                    let wider = wider.get_or_insert_with(|| self.request.clone());
                    wider.markets.entry(adapter.name().to_owned()).or_default().push(id);
                    tokens.extend(of_market.into_iter().filter(|token| !self.knows(*token)));
                }
            }
        }
        for token in tokens {
            let wider = wider.get_or_insert_with(|| self.request.clone());
            wider.tokens.push(token);
            wider.trust.learned_tokens.insert(token);
            if !is_setup && !wider.trust.predates_agents(chain, token)? {
                wider.trust.made_tokens.insert(token);
            }
        }
        wider.map(|request| Self::survey(chain, (self.adapters.clone(), request))).transpose()
    }

    /// As `widened_for`, for one account.
    pub fn widened<'a>(
        &self,
        chain: &mut dyn View,
        owner: Address,
        logs: impl IntoIterator<Item = &'a Log>,
    ) -> Result<Option<Self>, ChainError> {
        self.widened_for(chain, &[owner], logs, false)
    }

    fn knows(&self, token: Address) -> bool {
        self.token_at(token).is_some()
            || self.request.tokens.contains(&token)
            || self.protocols().any(|protocol| protocol.counts(token))
    }
}

/// Adds the tokens that the request's accounts hold or have positions in, and those of the markets that it names.
fn add_implied_tokens(
    chain: &mut dyn View,
    adapters: &Adapters,
    request: &mut CatalogRequest,
) -> Result<(), ChainError> {
    for owner in std::mem::take(&mut request.accounts) {
        for token in &request.usual_tokens {
            let held = try_view(chain, *token, &IErc20::balanceOfCall { owner })?.unwrap_or_default();
            if !held.is_zero() {
                request.tokens.push(*token);
            }
        }
        for adapter in adapters.in_use() {
            let held = adapter.tokens_held(chain, owner, request)?;
            request.tokens.extend(held);
        }
    }
    for adapter in adapters.in_use() {
        let Some(markets) = request.markets.get(adapter.name()) else { continue };
        let usual = adapter.usual_markets();
        for id in markets.iter().filter(|id| !usual.contains(id)) {
            request.tokens.extend(adapter.market_tokens(chain, *id)?);
        }
    }
    Ok(())
}

fn read_tokens(chain: &mut dyn View, request: &CatalogRequest) -> Result<Vec<Token>, ChainError> {
    let mut tokens: Vec<Token> = Vec::new();
    for address in [ETH, WETH, USDC].iter().chain(&request.tokens) {
        if tokens.iter().any(|token| token.address == *address) {
            continue;
        }
        if let Some(mut token) = Token::read(chain, *address)? {
            let given = request.symbols.iter().map(|(symbol, _)| symbol);
            let mut taken = tokens.iter().map(|other| &other.symbol).chain(given);
            let is_taken = taken.any(|other| other.eq_ignore_ascii_case(&token.symbol));
            if let Some((symbol, _)) = request.symbols.iter().find(|(_, named)| named == address) {
                token.symbol = symbol.clone();
            } else if is_taken {
                token.symbol = address.to_string().into();
            }
            tokens.push(token);
        }
    }
    Ok(tokens)
}
