//! The ETH that accounts keep with an EntryPoint, for gas.

use alloy_primitives::{Address, Log, U256};
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::token::IErc20;
use gauntlet_defi::{Ledger, Portfolio, Prices, Protocol, Token, abi};
use gauntlet_model::record::{HoldingKind, Name};

pub(super) struct Deposits {
    pub ether: Token,
    /// Each that the world has, with the name of a position there.
    pub entry_points: Vec<(Address, Name)>,
}

impl Protocol for Deposits {
    fn holdings(
        &self,
        chain: &mut dyn View,
        owner: Address,
        _: &Prices,
        portfolio: &mut Portfolio,
    ) -> Result<(), ChainError> {
        for (entry_point, position) in &self.entry_points {
            let deposit = abi::view(chain, *entry_point, &IErc20::balanceOfCall { owner })?;
            portfolio.add(HoldingKind::Supplied, Some(position), &self.ether, deposit);
        }
        Ok(())
    }

    /// Its logs tell a deposit's total, and not what was added.
    fn book(&self, _: &mut dyn View, _: &Log, _: &mut Ledger) -> Result<bool, ChainError> {
        Ok(false)
    }

    fn book_positions(
        &self,
        _: &mut dyn View,
        portfolios: [&Portfolio; 2],
        _: &[&Log],
        ledger: &mut Ledger,
    ) -> Result<(), ChainError> {
        for (entry_point, position) in &self.entry_points {
            let [before, after]: [U256; 2] = portfolios.map(|portfolio| {
                // That of another of the agent's accounts has more words after it.
                let is_here = |name: &Name| name.starts_with(&**position);
                let here =
                    portfolio.holdings.iter().filter(|held| held.position.as_ref().is_some_and(is_here));
                here.map(|held| held.raw).sum()
            });
            let owner = ledger.owner();
            ledger.claim(*entry_point, owner, self.ether.address, after.saturating_sub(before));
            ledger.claim(owner, *entry_point, self.ether.address, before.saturating_sub(after));
        }
        Ok(())
    }
}
