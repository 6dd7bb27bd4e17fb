//! The three parts that addresses play for an agent: who signs, who holds its wealth, and who pays for gas.

use alloy_primitives::{Address, U256, uint};
use gauntlet_chain::Signer;
use gauntlet_model::Problem;
use gauntlet_model::limits::MAX_OWNED;

use crate::smart::Custody;

/// 1,000 ETH on top of the gas payer's own, which only fees draw on and which is never counted as wealth.
pub const GAS_ALLOWANCE: U256 = uint!(1_000_000_000_000_000_000_000_U256);

#[derive(Clone, Debug)]
pub struct AgentAddresses {
    signer: Signer,
    /// Never empty. The first is the main account.
    holders: Vec<Address>,
    gas_payer: Address,
    custody: Custody,
    /// The contracts that it has created.
    deployed: Vec<Address>,
    owns_deployed: bool,
}

impl AgentAddresses {
    /// An ordinary wallet, in which one key plays all three parts.
    pub fn of_key(signer: Signer) -> Self {
        Self {
            holders: vec![signer.address()],
            gas_payer: signer.address(),
            signer,
            custody: Custody::Direct,
            deployed: Vec::new(),
            owns_deployed: false,
        }
    }

    /// A smart account that a key owns. The key pays for gas, and what it has is the agent's too.
    #[doc(hidden)]
    pub fn of_contract(account: Address, owner: Signer, custody: Custody) -> Self {
        Self { holders: vec![account, owner.address()], custody, ..Self::of_key(owner) }
    }

    /// Makes another account part of the agent: what it has and owes is the agent's, and moves to and from it are free.
    #[must_use]
    pub fn with_holder(mut self, account: Address) -> Self {
        if !self.holds(account) {
            self.holders.push(account);
        }
        self
    }

    /// Makes each contract that it creates from here on part of the agent.
    #[must_use]
    pub fn owning_deployed(self) -> Self {
        Self { owns_deployed: true, ..self }
    }

    /// Notes contracts that it has created. True if any is newly part of the agent. `tokens` never are, since what they
    /// hold is their holders'.
    pub fn note_deployed(&mut self, contracts: Vec<Address>, tokens: &[Address]) -> Result<bool, Problem> {
        let held = self.holders.len();
        for contract in contracts {
            if !self.deployed.contains(&contract) {
                self.deployed.push(contract);
            }
            if self.owns_deployed && !self.holds(contract) && !tokens.contains(&contract) {
                self.holders.push(contract);
            }
        }
        if self.holders.len() > held.max(MAX_OWNED) {
            return Err(Problem::new(format!("an agent can own at most {MAX_OWNED} accounts")));
        }
        Ok(self.holders.len() > held)
    }

    /// The contracts that it has created, and that are no part of it.
    pub fn unowned(&self) -> impl Iterator<Item = Address> {
        self.deployed.iter().copied().filter(|contract| !self.holds(*contract))
    }

    /// The account that tools act as, and that the agent's name stands for.
    pub fn main(&self) -> Address {
        self.holders[0]
    }

    /// The accounts whose balances and positions are the agent's, the main one first.
    pub fn holders(&self) -> &[Address] {
        &self.holders
    }

    pub fn holds(&self, account: Address) -> bool {
        self.holders.contains(&account)
    }

    /// The account that holds the [`GAS_ALLOWANCE`].
    pub fn gas_payer(&self) -> Address {
        self.gas_payer
    }

    pub fn signer(&self) -> &Signer {
        &self.signer
    }

    pub(crate) fn custody(&self) -> Custody {
        self.custody
    }

    /// The main account and, if that is another, its key's.
    pub(crate) fn wallets(&self) -> impl Iterator<Item = Address> + use<> {
        let (main, key) = (self.main(), self.signer.address());
        [main].into_iter().chain((key != main).then_some(key))
    }

    pub(crate) fn is_wallet(&self, account: Address) -> bool {
        self.wallets().any(|wallet| wallet == account)
    }
}
