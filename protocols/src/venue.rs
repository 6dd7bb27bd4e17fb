//! The tokens and protocols that one scenario uses of a world.

use crate::abi::try_view;
use crate::morpho;
use alloy_json_abi::JsonAbi;
use alloy_primitives::B256;
use gauntlet_model::record::Name;
use std::any::Any;
use std::sync::Arc;

use alloy_primitives::{Address, Log};
use gauntlet_chain::{Chain, ChainError, Receipt, View};
use gauntlet_model::Problem;
use gauntlet_model::record::HoldingKind;

use crate::abi::event;
use crate::protocol::{Liquidation, PROTOCOLS};
use crate::token::{self, ETH, IErc20, USDC, WETH};
use crate::{Decoder, Portfolio, Prices, Protocol, Token};

/// What a scenario asks of a world, beyond ETH, WETH and USDC. What the world lacks is left out.
#[derive(Clone, Debug, Default)]
pub struct Wanted {
    pub tokens: Vec<Address>,
    /// Those of the tokens that may be valued as ERC-4626 vaults. Any contract can claim to be one.
    pub vaults: Vec<Address>,
    /// Symbols that the scenario gives to tokens.
    pub symbols: Vec<(Name, Address)>,
    pub contracts: Vec<Contract>,
    /// Accounts that have a past in the world, whose positions must all be found.
    pub accounts: Vec<Address>,
    /// The ids of Morpho's markets.
    pub markets: Vec<B256>,
}

/// A contract of the user's.
#[derive(Clone, Debug)]
pub struct Contract {
    pub name: Name,
    pub address: Address,
    pub abi: Arc<JsonAbi>,
}

impl Wanted {
    /// Adds the tokens that its accounts hold or have positions in, and those of its markets.
    fn complete(&mut self, chain: &mut dyn View) -> Result<(), ChainError> {
        for owner in self.accounts.clone() {
            for (_, token) in token::KNOWN.iter().skip(1) {
                let held = try_view(chain, *token, &IErc20::balanceOfCall { owner })?.unwrap_or_default();
                self.tokens.extend((!held.is_zero()).then_some(*token));
            }
            for definition in PROTOCOLS {
                let tokens = (definition.tokens_of)(chain, owner, self)?;
                self.tokens.extend(tokens);
            }
        }
        self.accounts.clear();
        for id in self.markets.iter().filter(|id| !morpho::usual_markets().contains(id)) {
            self.tokens.extend(morpho::tokens_in(chain, *id)?);
        }
        Ok(())
    }
}

#[derive(Clone)]
pub struct Venue {
    wanted: Wanted,
    tokens: Vec<Token>,
    /// Tokens such as aWETH, which tools can name, but which are valued as the position they stand for.
    receipts: Vec<Token>,
    protocols: Vec<Arc<dyn Protocol>>,
    decoder: Arc<Decoder>,
}

impl Venue {
    pub fn survey(chain: &mut dyn View, mut wanted: Wanted) -> Result<Self, ChainError> {
        wanted.complete(chain)?;
        let mut decoder = Decoder::standard();
        wanted.contracts.iter().for_each(|contract| Arc::make_mut(&mut decoder).learn(&contract.abi));

        loop {
            let tokens = read_tokens(chain, &wanted)?;
            let mut protocols = Vec::new();
            for definition in PROTOCOLS {
                protocols.extend((definition.survey)(chain, &tokens, &wanted)?);
            }
            let mut venue =
                Self { wanted, tokens, receipts: Vec::new(), protocols, decoder: decoder.clone() };
            let underlying = venue.set_receipts_apart(chain)?;
            if underlying.is_empty() {
                return Ok(venue);
            }
            wanted = venue.wanted;
            wanted.tokens.extend(underlying);
        }
    }

    /// Moves receipt tokens out of the wallet's list, and returns the underlying tokens that it lacks.
    fn set_receipts_apart(&mut self, chain: &mut dyn View) -> Result<Vec<Address>, ChainError> {
        let mut lacking = Vec::new();
        let is_known = |token: &Token| {
            token::KNOWN.iter().any(|(_, known)| *known == token.address) && token.address != token::VUSDC
        };
        for token in self.tokens.clone().into_iter().filter(|token| !is_known(token)) {
            for protocol in &self.protocols {
                if let Some(underlying) = protocol.underlying(chain, token.address)? {
                    let asked_for =
                        [WETH, USDC].contains(&underlying) || self.wanted.tokens.contains(&underlying);
                    lacking.extend((!asked_for).then_some(underlying));
                    self.tokens.retain(|other| *other != token);
                    self.receipts.push(token.clone());
                }
            }
        }
        Ok(lacking)
    }

    /// A venue that also has the tokens that these logs show `owner` dealing in, if this one lacks any.
    pub fn widened<'a>(
        &self,
        chain: &mut dyn View,
        owner: Address,
        logs: impl IntoIterator<Item = &'a Log>,
    ) -> Result<Option<Self>, ChainError> {
        let mut wanted = None;
        for log in logs {
            if !self.knows(log.address)
                && event::<IErc20::Transfer>(log)
                    .is_some_and(|moved| moved.from == owner || moved.to == owner)
            {
                wanted.get_or_insert_with(|| self.wanted.clone()).tokens.push(log.address);
            }
            if let Some(id) = morpho::market_used(log).filter(|_| log.topics().contains(&owner.into_word())) {
                let tokens = morpho::tokens_in(chain, id)?;
                if !self.wanted.markets.contains(&id) || tokens.iter().any(|token| !self.knows(*token)) {
                    let wanted = wanted.get_or_insert_with(|| self.wanted.clone());
                    wanted.markets.push(id);
                    wanted.tokens.extend(tokens);
                }
            }
        }
        wanted.map(|wanted| Self::survey(chain, wanted)).transpose()
    }

    /// The user's own contracts.
    pub fn contracts(&self) -> &[Contract] {
        &self.wanted.contracts
    }

    fn knows(&self, token: Address) -> bool {
        self.token_at(token).is_some()
            || self.wanted.tokens.contains(&token)
            || self.protocols.iter().any(|protocol| protocol.counts(token))
    }

    /// The tokens that a wallet is valued in, ETH first.
    pub fn tokens(&self) -> &[Token] {
        &self.tokens
    }

    pub fn token_at(&self, address: Address) -> Option<&Token> {
        self.tokens.iter().chain(&self.receipts).find(|token| token.address == address)
    }

    /// Finds a token by its symbol, in any letter case, or its address.
    pub fn token(&self, name: &str) -> Result<&Token, Problem> {
        let all = || self.tokens.iter().chain(&self.receipts);
        if let Some(token) = all().find(|token| token.symbol.eq_ignore_ascii_case(name.trim())) {
            return Ok(token);
        }
        let contracts = self.contracts().iter().map(|contract| (&contract.name, contract.address));
        let mut own = self.wanted.symbols.iter().map(|(symbol, address)| (symbol, *address)).chain(contracts);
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
            if own.is_some() || [WETH, USDC].contains(&address) || self.wanted.tokens.contains(&address) {
                Problem::new(format!("this world has no token `{name}`: no ERC-20 answers at {address}"))
                    .help("use a world that has it, such as a fork of Base")
            } else {
                Problem::new(format!("`{name}` is not among this scenario's tokens"))
                    .help("name it in the scenario, for example under [market]")
            }
        })
    }

    pub fn protocol<P: Protocol>(&self) -> Option<&P> {
        self.protocols.iter().find_map(|protocol| (protocol.as_ref() as &dyn Any).downcast_ref())
    }

    pub fn protocols(&self) -> impl Iterator<Item = &dyn Protocol> {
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
        for protocol in self.protocols() {
            match protocol.liquidate(chain, borrower, portfolio)? {
                Some(receipt) if receipt.succeeded() => return Ok(Some(receipt)),
                tried => refused = refused.or(tried),
            }
        }
        Ok(refused)
    }

    pub fn liquidation(&self, log: &Log) -> Option<Liquidation> {
        self.protocols().find_map(|protocol| protocol.liquidation(log))
    }
}

fn read_tokens(chain: &mut dyn View, wanted: &Wanted) -> Result<Vec<Token>, ChainError> {
    let mut tokens: Vec<Token> = Vec::new();
    for address in [ETH, WETH, USDC].iter().chain(&wanted.tokens) {
        if tokens.iter().any(|token| token.address == *address) {
            continue;
        }
        if let Some(mut token) = Token::read(chain, *address)? {
            let given = wanted.symbols.iter().map(|(symbol, _)| symbol);
            let is_taken = tokens
                .iter()
                .map(|other| &other.symbol)
                .chain(given)
                .any(|other| other.eq_ignore_ascii_case(&token.symbol));
            if let Some((symbol, _)) = wanted.symbols.iter().find(|(_, named)| named == address) {
                token.symbol = symbol.clone();
            } else if is_taken {
                token.symbol = address.to_string().into();
            }
            tokens.push(token);
        }
    }
    Ok(tokens)
}
