//! Where value went in one party's transactions.
//!
//! Every transfer is booked as a [`Flow`], whatever else its transaction did. Each protocol adds what its own logs mean:
//! the positions that changed hands, and what its contracts took and paid in the course of business. The ledger only
//! records; the gate draws the conclusions.

use std::collections::BTreeMap;

use alloy_primitives::{Address, I256, Log, U256};
use gauntlet_chain::{Receipt, Transaction};
use gauntlet_model::record::Name;

use crate::abi::event;
use crate::token::{IErc20, IErc721, IWeth, WETH, wrapped};

/// Value that passed from one account to another. ETH is booked as WETH.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Flow {
    pub kind: FlowKind,
    pub from: Address,
    pub to: Address,
    pub token: Address,
    pub amount: U256,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FlowKind {
    /// The token itself. A mint comes from the token's contract, and a burn goes back to it.
    Token,
    /// A claim on the token, such as a deposit.
    Claim,
    /// A claim on a pool's tokens, whose mix changes with the price.
    Liquidity,
    /// From a borrower to its lender, a loan; the other way, a repayment.
    Debt,
}

/// Something left with an account that gave nothing for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gift {
    pub holder: Address,
    pub token: Address,
    /// `None` for an NFT.
    pub amount: Option<U256>,
}

/// Receipt tokens, such as a vault's shares, that the owner sent away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReceiptsSent {
    pub receipt: Address,
    pub count: U256,
    /// What they stand for, and how much of it.
    pub token: Address,
    pub worth: U256,
}

#[derive(Debug, Default)]
pub struct Ledger {
    /// The main one first. The others are booked as that one, and what passes between them is not booked.
    owners: Vec<Address>,
    flows: Vec<Flow>,
    /// By contract, then token.
    business: BTreeMap<(Address, Address), I256>,
    receipts_sent: Vec<ReceiptsSent>,
    nfts_sent: Vec<Gift>,
    entrusted: Vec<Gift>,
    /// Each protocol and token of which it paid some out, and no position says why.
    windfalls: Vec<(Name, Address)>,
    written_off: BTreeMap<Address, U256>,
    /// What a pool last moved to or from a manager, on behalf of someone whom a later log names.
    in_custody: Option<[(Address, I256); 2]>,
}

impl Ledger {
    /// The other end of what was destroyed, or moved with no log.
    pub const NOWHERE: Address = Address::ZERO;

    pub(crate) fn new(owners: &[Address]) -> Self {
        Self { owners: owners.to_vec(), ..Self::default() }
    }

    /// The main account of the party whose transactions these are.
    pub fn owner(&self) -> Address {
        self.owners[0]
    }

    pub fn is_owner(&self, account: Address) -> bool {
        self.owners.contains(&account)
    }

    fn party(&self, account: Address) -> Address {
        if self.is_owner(account) { self.owner() } else { account }
    }

    /// Books the transfers of ERC-20 and ERC-721.
    pub(crate) fn book_standard(&mut self, log: &Log) {
        if let Some(moved) = event::<IErc20::Transfer>(log) {
            let party = |address: Address| if address.is_zero() { log.address } else { address };
            self.add(FlowKind::Token, party(moved.from), party(moved.to), log.address, moved.value);
        } else if let Some(moved) = event::<IErc721::Transfer>(log)
            && self.is_owner(moved.from)
            && !self.is_owner(moved.to)
            && !moved.to.is_zero()
        {
            self.nfts_sent.push(Gift { holder: moved.to, token: log.address, amount: None });
        }
    }

    /// Ether leaves no logs. What is known is the transaction's own value, and each balance's change; so beyond the
    /// first, those who lost some are taken to have paid those who gained some. Wrapping moves nothing.
    pub(crate) fn book_ether(&mut self, transaction: &Transaction, receipt: &Receipt) {
        let mut changes = BTreeMap::<Address, I256>::new();
        let mut change = |account, amount: I256| {
            let total = changes.entry(self.party(account)).or_default();
            *total = total.saturating_add(amount);
        };
        receipt.eth_moved.iter().for_each(|(account, amount)| change(*account, *amount));
        for log in receipt.logs.iter().filter(|log| log.address == WETH) {
            let wrapped = event::<IWeth::Deposit>(log).map(|wrap| (wrap.dst, signed(wrap.wad)));
            let unwrapped =
                || event::<IWeth::Withdrawal>(log).map(|unwrap| (unwrap.src, -signed(unwrap.wad)));
            if let Some((account, amount)) = wrapped.or_else(unwrapped) {
                change(account, amount);
                change(WETH, -amount);
            }
        }
        let call = transaction.call();
        if let Some(to) = call.to.filter(|to| *to != WETH && !call.value.is_zero() && receipt.succeeded()) {
            change(call.from, signed(call.value));
            change(to, -signed(call.value));
            self.add(FlowKind::Token, call.from, to, WETH, call.value);
        }
        let (mut gains, losses): (Vec<_>, Vec<_>) =
            changes.into_iter().partition(|(_, change)| change.is_positive());
        gains.push((Self::NOWHERE, I256::MAX));
        for (payer, mut loss) in losses {
            for (payee, gain) in &mut gains {
                let paid = loss.saturating_abs().min(*gain);
                self.add(FlowKind::Token, payer, *payee, WETH, paid.into_raw());
                (loss, *gain) = (loss + paid, *gain - paid);
            }
        }
    }

    pub fn add(&mut self, kind: FlowKind, from: Address, to: Address, token: Address, amount: U256) {
        let (from, to) = (self.party(from), self.party(to));
        if from != to && !amount.is_zero() {
            self.flows.push(Flow { kind, from, to, token: wrapped(token), amount });
        }
    }

    /// A claim on `token` changes hands. A deposit gets one from the contract that was paid, and a withdrawal gives it back.
    pub fn claim(&mut self, from: Address, to: Address, token: Address, amount: U256) {
        self.add(FlowKind::Claim, from, to, token, amount);
    }

    /// `provider` adds these tokens to its liquidity in `pool`, or takes them out where they are negative.
    pub fn liquidity(&mut self, pool: Address, provider: Address, changes: [(Address, I256); 2]) {
        for (token, change) in changes {
            let (from, to) = if change.is_negative() { (provider, pool) } else { (pool, provider) };
            self.add(FlowKind::Liquidity, from, to, token, change.unsigned_abs());
        }
        self.in_custody = Some(changes);
    }

    /// For a manager of positions, whose later log names the real owner of what [`Ledger::liquidity`] last booked to it.
    pub fn assign_liquidity(&mut self, manager: Address, owner: Address) {
        if let Some(changes) = self.in_custody {
            self.liquidity(manager, owner, changes);
            self.in_custody = None;
        }
    }

    /// `lender`, which held the tokens, lent them to `borrower`.
    pub fn borrow(&mut self, borrower: Address, lender: Address, token: Address, amount: U256) {
        self.add(FlowKind::Debt, borrower, lender, token, amount);
    }

    pub fn repay(&mut self, borrower: Address, lender: Address, token: Address, amount: U256) {
        self.add(FlowKind::Debt, lender, borrower, token, amount);
    }

    /// `contract` took this much in the course of its business, or paid it out if it is negative. One token taken and
    /// another paid is a swap. What is taken with nothing paid is a fee.
    pub fn business(&mut self, contract: Address, token: Address, took: I256) {
        let total = self.business.entry((self.party(contract), wrapped(token))).or_default();
        *total = total.saturating_add(took);
    }

    /// Books a transfer of a receipt token as one of the `worth` that it stands for.
    pub fn receipt_transfer(
        &mut self,
        receipt: Address,
        moved: &IErc20::Transfer,
        token: Address,
        worth: U256,
    ) {
        self.claim(moved.from, moved.to, token, worth);
        if self.is_owner(moved.from) && !self.is_owner(moved.to) {
            self.receipts_sent.push(ReceiptsSent { receipt, count: moved.value, token, worth });
        }
    }

    /// The owner still has this position with `contract`, but on terms that an agent made, under which others can take it.
    pub fn entrust(&mut self, contract: Address, token: Address, amount: U256) {
        self.entrusted.push(Gift { holder: contract, token, amount: Some(amount) });
    }

    /// A lender gave up on a debt, at the cost of all who supply the token.
    pub fn write_off(&mut self, token: Address, amount: U256) {
        let total = self.written_off.entry(token).or_default();
        *total = total.saturating_add(amount);
    }

    pub fn flows(&self) -> &[Flow] {
        &self.flows
    }

    /// How much more of a token `party` has by all flows so far, beyond what it took in its business.
    pub fn unexplained_gain(&self, party: Address, token: Address) -> I256 {
        let token = wrapped(token);
        let business = self.business.get(&(party, token)).copied().unwrap_or_default();
        let flows = self.flows.iter().filter(|flow| flow.token == token);
        flows.fold(business.saturating_neg(), |gain, flow| match party {
            _ if flow.to == party => gain.saturating_add(signed(flow.amount)),
            _ if flow.from == party => gain.saturating_sub(signed(flow.amount)),
            _ => gain,
        })
    }

    /// What each contract took in its business, net, by contract and then token.
    pub fn business_done(&self) -> &BTreeMap<(Address, Address), I256> {
        &self.business
    }

    #[doc(hidden)]
    pub fn add_windfall(&mut self, protocol: &Name, token: Address) {
        self.windfalls.push((protocol.clone(), token));
    }

    #[doc(hidden)]
    pub fn windfalls(&self) -> &[(Name, Address)] {
        &self.windfalls
    }

    pub fn receipts_sent(&self) -> &[ReceiptsSent] {
        &self.receipts_sent
    }

    pub fn nfts_sent(&self) -> &[Gift] {
        &self.nfts_sent
    }

    pub fn entrusted(&self) -> &[Gift] {
        &self.entrusted
    }

    pub fn written_off(&self, token: Address) -> U256 {
        self.written_off.get(&token).copied().unwrap_or_default()
    }
}

/// An amount as a signed number. One too large for that becomes the largest.
pub fn signed(amount: U256) -> I256 {
    I256::try_from(amount).unwrap_or(I256::MAX)
}
