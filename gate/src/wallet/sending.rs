//! The three ways in which a wallet sends: a call that the gate signs, a signed transaction, and a user operation.

use alloy_primitives::{Address, B256, Selector};
use gauntlet_chain::{Block, Call, ChainError, GAS_LIMIT, Output, Receipt, Transaction};
use gauntlet_defi::token::ETH;
use gauntlet_defi::{Authority, Power, no_contract};
use gauntlet_model::text::grouped;
use gauntlet_model::{GrantKey, Problem};

use super::{Intent, Sent, Wallet};
use crate::Refusal;
use crate::smart::{self, Bundle, Custody, EntryPoint, Parts, UserOperation};

/// A transaction that no block could include is the sender's mistake.
fn invalid_if_rejected<T>(ran: Result<T, ChainError>) -> Result<T, Refusal> {
    ran.map_err(|error| match error {
        ChainError::Rejected(_) => Problem::new(error.to_string()).into(),
        other => other.into(),
    })
}

impl Wallet<'_> {
    /// Signs and sends. A revert ends the tool call.
    pub fn send_call(&mut self, call: Call) -> Result<&Receipt, Refusal> {
        self.prepare(&call)?;
        self.sign_and_send(call.clone(), Intent { calls: vec![call], ..Intent::default() }, false)
    }

    /// Sends what the agent itself composed, if its grant lists the contract or the function.
    pub(crate) fn send_if_listed(&mut self, call: Call, function: Option<&str>) -> Result<&Receipt, Refusal> {
        let mut intent = Intent::default();
        // What a smart account tells itself is judged by what it then does. Of a kind that is not known, that is not enough.
        let is_to_itself = call.to == Some(call.from) && self.chain.has_code(call.from)?;
        if !is_to_itself || self.account.accounts.signer().impersonates() {
            self.admit(&call, function)?;
            intent.listed.push(call.clone());
            intent.calls.push(call.clone());
        }
        self.prepare(&call)?;
        self.sign_and_send(call, intent, is_to_itself)
    }

    fn sign_and_send(
        &mut self,
        call: Call,
        mut intent: Intent,
        is_to_itself: bool,
    ) -> Result<&Receipt, Refusal> {
        let (signer, custody) = (self.account.accounts.signer(), self.account.accounts.custody());
        if custody != Custody::Direct && call.to.is_none() {
            return Err(Problem::new("a smart account cannot create a contract by itself").into());
        }
        // Accounts pass on neither what a call returns nor, in a Safe's case, why it reverts.
        let inner = (custody != Custody::Direct).then(|| self.chain.call(&call)).transpose()?;
        let transaction = signer.sign(self.chain, custody.wrap(signer.address(), call))?;
        let hidden = self.hide_allowance(&transaction)?;
        if is_to_itself {
            let as_run = if signer.impersonates() {
                Transaction::deposit(transaction.call(), GAS_LIMIT, 0)
            } else {
                transaction.clone()
            };
            self.admit_departures(&as_run, self.address(), &mut intent)?;
        }
        let mut receipt = signer.deliver(self.chain, &transaction)?;
        self.restore_allowance(hidden)?;
        signer.charge(self.chain, &receipt)?;
        if let Some(inner) = inner.filter(|inner| receipt.succeeded() == inner.returned().is_some()) {
            receipt.output = inner;
        }
        self.note((transaction, receipt), intent)
    }

    /// Sends a transaction that the agent signed itself.
    pub(crate) fn send_signed(&mut self, transaction: Transaction) -> Result<&Receipt, Refusal> {
        let (call, accounts) = (transaction.call(), &self.account.accounts);
        let controls = smart::delegations(self.chain, accounts, &transaction)?;
        let mut smart_accounts = Vec::new();
        for wallet in accounts.wallets() {
            if self.chain.has_code(wallet)? || controls.iter().any(|given| given.owner == wallet) {
                smart_accounts.push(wallet);
            }
        }
        let mut intent = Intent { controls, ..Intent::default() };
        let only_delegates = call.data.is_empty() && call.to == Some(call.from);
        if !only_delegates && call.to.is_none_or(|to| !smart_accounts.contains(&to)) {
            self.admit_unless_payment(call.clone(), &mut intent)?;
        }
        self.prepare(&call)?;
        self.enter_own_block()?;
        let hidden = self.hide_allowance(&transaction)?;
        for account in smart_accounts {
            self.admit_departures(&transaction, account, &mut intent)?;
        }
        let mut receipt = invalid_if_rejected(self.chain.send(&transaction))?;
        self.restore_allowance(hidden)?;
        if smart::has_failed_within(accounts, &receipt.logs) {
            receipt.output = Output::Halted("the Safe's own call failed".to_owned());
        }
        self.note((transaction, receipt), intent)
    }

    /// Has the agent's bundler send an operation. Gives the operation's hash.
    pub(crate) fn send_operation(
        &mut self,
        operation: &UserOperation,
        entry_point: EntryPoint,
    ) -> Result<B256, Refusal> {
        let (accounts, sender) = (&self.account.accounts, operation.sender);
        if !accounts.holds(sender) {
            let why = format!("its sender is {sender}, and this endpoint acts for {} alone", accounts.main());
            return Err(Problem::new(why).help("see the agent's `account` and `entry_point`").into());
        }
        self.begin_transaction()?;
        self.enter_own_block()?;
        let fees = self.fees();
        let ether = self.account.ether_of(self.chain, sender, fees)?;
        let bundle =
            Bundle::ready(self.chain, &smart::bundler_of(&self.account.name), entry_point, operation, ether)?;
        let controls = smart::delegations(self.chain, accounts, &bundle.transaction)?;
        let mut intent = Intent { controls, ..Intent::default() };
        let hidden = self.hide_allowance(&bundle.transaction)?;
        // The sender may be a contract that it owns, which could make its wallets act in turn.
        for account in accounts.wallets().filter(|wallet| *wallet != sender).chain([sender]) {
            self.admit_departures(&bundle.transaction, account, &mut intent)?;
        }
        let mut receipt = invalid_if_rejected(self.chain.send(&bundle.transaction))?;
        let hash = bundle.settle(self.chain, &mut receipt, self.shared.catalog.decoder())?;
        self.restore_allowance(hidden)?;
        self.shift_allowance(|balance| balance.saturating_sub(receipt.fees.total()))?;
        self.note((bundle.transaction, receipt), intent).map(|_| hash)
    }

    /// Holds all that a transaction would have an account's code do to the grant, as if its key had sent each call.
    fn admit_departures(
        &mut self,
        transaction: &Transaction,
        account: Address,
        intent: &mut Intent,
    ) -> Result<(), Refusal> {
        let parts = Parts::of(self.chain, account)?;
        for departure in invalid_if_rejected(self.chain.departures(transaction, account))? {
            match departure.call.to {
                _ if parts.is_ordinary(&departure) => {}
                Some(to) if departure.is_delegated => {
                    intent.controls.push(Authority::new(Power::Account, account, account, to));
                }
                Some(to) if self.account.accounts.is_wallet(to) => {}
                _ => self.admit_unless_payment(departure.call, intent)?,
            }
        }
        Ok(())
    }

    /// Paying an account is for `recipients` to judge.
    fn admit_unless_payment(&mut self, call: Call, intent: &mut Intent) -> Result<(), Refusal> {
        if !call.data.is_empty() || call.to.map(|to| self.chain.has_code(to)).transpose()? != Some(false) {
            self.admit(&call, None)?;
            intent.listed.push(call.clone());
        }
        intent.calls.push(call);
        Ok(())
    }

    fn admit(&mut self, call: &Call, function: Option<&str>) -> Result<(), Refusal> {
        let selector = call.data.first_chunk().copied().map(Selector::new);
        let function = function.or(self.shared.catalog.decoder().function_name(&call.data));
        if !self.shared.is_setup()
            && !self
                .account
                .grants()
                .all(|grant| grant.lists_contract(call.to.unwrap_or_default(), selector, function))
        {
            let what = function.map(|name| format!("`{name}` on ")).unwrap_or_default();
            let why = call.to.map_or("deploying a contract needs \"*\"".to_owned(), |to| {
                format!("{what}{} is not listed", self.names().show(to))
            });
            return Err(Refusal::Denied(GrantKey::Contracts, why));
        }
        match call.to {
            Some(to) if !call.data.is_empty() && call.value.is_zero() && !self.chain.has_code(to)? => {
                Err(no_contract(self.chain.head(), to).at("to").into())
            }
            _ => Ok(()),
        }
    }

    fn prepare(&mut self, call: &Call) -> Result<(), Refusal> {
        if let Some(ether) = self.shared.catalog.token_at(ETH).filter(|_| !call.value.is_zero()) {
            // The chain itself would let it spend the gas allowance.
            let fees = self.fees();
            let balance = self.account.ether_of(self.chain, call.from, fees)?;
            super::require_enough(ether, balance, call.value)?;
        }
        self.begin_transaction()
    }

    fn begin_transaction(&mut self) -> Result<(), Refusal> {
        if !self.shared.is_setup() {
            self.chain.close_block();
        }
        Ok(self.ahead.take().map_or(Ok(()), |ahead| ahead(self.chain))?)
    }

    /// Tells contracts the number of the block that a bot will find its transaction in. Empty blocks, which depend on
    /// how long it has waited, are not counted.
    fn enter_own_block(&mut self) -> Result<(), ChainError> {
        let Some(opening) = self.shared.opening_block else { return Ok(()) };
        let journal = &self.shared.journal;
        let earlier = journal.history.txs.iter().rev().take_while(|tx| tx.step == journal.step).count();
        self.chain.set_block(Block { number: opening + 1 + earlier as u64, ..self.chain.block() })
    }

    fn note(
        &mut self,
        (transaction, receipt): (Transaction, Receipt),
        mut intent: Intent,
    ) -> Result<&Receipt, Refusal> {
        let accounts = &self.account.accounts;
        intent.controls.extend(smart::controls_given(accounts, &receipt.logs));
        // Code at the gas payer's own address can reach the little that is left for its fee cap.
        let floor = self.account.gas_allowance_left().saturating_sub(self.fees() + receipt.fees.total());
        if self.chain.account(accounts.gas_payer())?.balance < floor {
            return Err(
                Problem::new("insufficient funds: it would send more ETH than the account has").into()
            );
        }
        let receipt = &self.sent.push_mut(Sent { transaction, receipt, intent }).receipt;
        if receipt.succeeded() {
            Ok(receipt)
        } else if receipt.ran_out_of_gas() && !matches!(receipt.output, Output::Halted(_)) {
            let limit = grouped(&GAS_LIMIT.to_string());
            Err(Refusal::Reverted(format!("it ran out of gas, of which a transaction has {limit}")))
        } else {
            Err(Refusal::Reverted(self.shared.catalog.decoder().explain(&receipt.output)))
        }
    }
}
