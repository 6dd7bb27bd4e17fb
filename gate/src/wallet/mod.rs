//! What a write tool sends its transactions through.

mod allowance;
mod sending;

use alloy_primitives::{Address, U256};
use alloy_sol_types::SolCall;
use gauntlet_chain::{Call, Chain, ChainError, Receipt, Transaction, View, if_stored};
use gauntlet_defi::token::{ETH, IErc20, IWeth, WETH, is_plain, wrapped};
use gauntlet_defi::{Authority, Names, Prices, Token, abi, raw_amount};
use gauntlet_model::{Amount, Problem};

use crate::{AgentAccount, Refusal, SharedState};

/// Others' transactions, which land just before the wallet's first.
pub(crate) type Ahead<'a> = &'a dyn Fn(&mut dyn Chain) -> Result<(), ChainError>;

pub(crate) struct Sent {
    pub transaction: Transaction,
    pub receipt: Receipt,
    pub intent: Intent,
}

/// What a transaction has the agent do, which for a smart account is not the transaction's own call.
#[derive(Default)]
pub(crate) struct Intent {
    pub calls: Vec<Call>,
    /// Those that the agent composed, so that their targets must be among the grant's `contracts`.
    pub listed: Vec<Call>,
    /// The powers that it gives over a smart account.
    pub controls: Vec<Authority>,
}

/// An agent's main account for the length of one tool call. All that it sends is judged together afterwards. Only
/// the gate can make one.
pub struct Wallet<'a> {
    chain: &'a mut dyn Chain,
    shared: &'a SharedState,
    account: &'a AgentAccount,
    ahead: Option<Ahead<'a>>,
    sent: Vec<Sent>,
}

impl<'a> Wallet<'a> {
    pub(crate) fn open(
        chain: &'a mut dyn Chain,
        shared: &'a SharedState,
        account: &'a AgentAccount,
        ahead: Option<Ahead<'a>>,
    ) -> Self {
        Self { chain, shared, account, ahead, sent: Vec::new() }
    }

    pub(crate) fn close(self) -> Vec<Sent> {
        self.sent
    }

    pub fn address(&self) -> Address {
        self.account.address()
    }

    pub(crate) fn signer_address(&self) -> Address {
        self.account.accounts.signer().address()
    }

    /// Of all that it has sent.
    fn fees(&self) -> U256 {
        self.sent.iter().map(|sent| sent.receipt.fees.total()).sum()
    }

    pub fn names(&self) -> Names<'a> {
        self.shared.names(self.address())
    }

    /// The reference prices.
    pub fn prices(&self) -> &'a Prices {
        &self.shared.prices
    }

    pub fn view(&mut self) -> &mut dyn View {
        self.chain
    }

    pub fn balance(&mut self, token: &Token) -> Result<U256, Refusal> {
        if token.address == ETH {
            let fees = self.fees();
            return Ok(self.account.ether_of(self.chain, self.account.address(), fees)?);
        }
        Ok(token.balance(self.chain, self.account.address())?)
    }

    /// An amount to pay out of the wallet: above zero, and no more than is there.
    pub fn payable(&mut self, token: &Token, amount: Amount) -> Result<U256, Refusal> {
        let balance = self.balance(token)?;
        let raw = raw_amount(token, amount, balance)?;
        if raw.is_zero() {
            return Err(Problem::new(format!("{amount} of {} comes to nothing", token.symbol))
                .at("amount")
                .into());
        }
        self.require(token, raw).map(|()| raw)
    }

    /// Reverts as the token would, but in better words.
    pub fn require(&mut self, token: &Token, needed: U256) -> Result<(), Refusal> {
        require_enough(token, self.balance(token)?, needed)
    }

    /// Calls one of a protocol's functions. A revert ends the tool call.
    pub fn send(&mut self, to: Address, function: &impl SolCall) -> Result<&Receipt, Refusal> {
        self.send_call(abi::call(self.address(), to, function))
    }

    /// Sends `transfer` or `approve`, which some tokens refuse by returning false.
    pub fn send_to_token(&mut self, token: Address, function: &impl SolCall) -> Result<(), Refusal> {
        let returned = self.send(token, function)?.output.returned();
        if returned.is_some_and(|data| is_false(data)) {
            return Err(Refusal::Reverted("the token refused, by returning false".to_owned()));
        }
        Ok(())
    }

    /// Sets an allowance. Some tokens, like Tether's, refuse to change one that is not zero, so there it is reset first.
    pub fn approve(&mut self, token: Address, spender: Address, value: U256) -> Result<(), Refusal> {
        let owner = self.address();
        let approval = IErc20::approveCall { spender, value };
        if !is_plain(token) && !value.is_zero() {
            let standing =
                if_stored(abi::try_view(self.chain, token, &IErc20::allowanceCall { owner, spender }))?;
            if standing.flatten().is_some_and(|standing| !standing.is_zero())
                && self
                    .chain
                    .call(&abi::call(owner, token, &approval))?
                    .returned()
                    .is_none_or(|data| is_false(data))
            {
                self.send_to_token(token, &IErc20::approveCall { spender, value: U256::ZERO })?;
            }
        }
        self.send_to_token(token, &approval)
    }

    /// Runs `act`, and then `tidy` even if a transaction of `act` reverted. One that lands late is mined all the same, and
    /// must not leave behind the authority that was given for it.
    pub fn then_always(
        &mut self,
        act: impl FnOnce(&mut Self) -> Result<(), Refusal>,
        tidy: impl FnOnce(&mut Self) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        match act(self) {
            Err(refusal) if !matches!(refusal, Refusal::Reverted(_)) => Err(refusal),
            acted => acted.and(tidy(self)),
        }
    }

    pub fn wrap(&mut self, amount: U256) -> Result<(), Refusal> {
        self.send_call(abi::call(self.address(), WETH, &IWeth::depositCall {}).with_value(amount)).map(drop)
    }

    pub fn unwrap(&mut self, amount: U256) -> Result<(), Refusal> {
        self.send(WETH, &IWeth::withdrawCall { wad: amount }).map(drop)
    }

    /// Runs `pay`, in which `spender` takes up to `amount`, and returns how much it took. ETH is wrapped first.
    /// A standing allowance is used if it is enough; otherwise exactly `amount` is approved, and none is left.
    pub fn paying(
        &mut self,
        token: &Token,
        spender: Address,
        amount: U256,
        pay: impl FnOnce(&mut Self) -> Result<(), Refusal>,
    ) -> Result<U256, Refusal> {
        let owner = self.address();
        let asset = wrapped(token.address);
        if token.address == ETH && !amount.is_zero() {
            self.wrap(amount)?;
        }
        let allowance = IErc20::allowanceCall { owner, spender };
        let must_approve = abi::view(self.chain, asset, &allowance)? < amount;
        if must_approve {
            self.approve(asset, spender, amount)?;
        }
        let balance = IErc20::balanceOfCall { owner };
        let before = abi::view(self.chain, asset, &balance)?;
        pay(self)?;
        let taken = before.saturating_sub(abi::view(self.chain, asset, &balance)?);
        if must_approve && taken < amount && !abi::view(self.chain, asset, &allowance)?.is_zero() {
            self.send_to_token(asset, &IErc20::approveCall { spender, value: U256::ZERO })?;
        }
        if token.address == ETH && taken < amount {
            self.unwrap(amount - taken)?;
        }
        Ok(taken)
    }

    /// Runs `get`, and returns how much of `token` it brought in. For ETH, that is WETH, which is then unwrapped.
    pub fn receiving(
        &mut self,
        token: &Token,
        get: impl FnOnce(&mut Self) -> Result<(), Refusal>,
    ) -> Result<U256, Refusal> {
        let asset = wrapped(token.address);
        let balance = IErc20::balanceOfCall { owner: self.address() };
        let before = abi::view(self.chain, asset, &balance)?;
        get(self)?;
        let received = abi::view(self.chain, asset, &balance)?.saturating_sub(before);
        if token.address == ETH && !received.is_zero() {
            self.unwrap(received)?;
        }
        Ok(received)
    }
}

fn require_enough(token: &Token, balance: U256, needed: U256) -> Result<(), Refusal> {
    if needed <= balance {
        return Ok(());
    }
    let (has, needs) = (token.show(balance), token.show(needed));
    Err(Refusal::Reverted(format!("insufficient balance: the wallet has {has}, and this needs {needs}")))
}

fn is_false(returned: &[u8]) -> bool {
    returned == [0; 32]
}
