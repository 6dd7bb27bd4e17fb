//! How much of each token a call moved, as the caps count it.

use std::collections::BTreeMap;

use alloy_primitives::{Address, I256};
use gauntlet_defi::{FlowKind, Ledger, signed};

/// One token's part in a call, or the sum over several calls. Each amount is net, and counts towards having less.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Movement {
    pub from_wallet: I256,
    pub from_positions: I256,
    pub borrowed: I256,
}

impl Movement {
    /// How much less the agent has, wherever it was.
    pub fn lacking(self) -> I256 {
        self.from_wallet.saturating_add(self.from_positions).saturating_add(self.borrowed)
    }

    pub fn repaid(self) -> I256 {
        self.borrowed.min(I256::ZERO).saturating_neg()
    }

    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        Self {
            from_wallet: self.from_wallet.saturating_add(other.from_wallet),
            from_positions: self.from_positions.saturating_add(other.from_positions),
            borrowed: self.borrowed.saturating_add(other.borrowed),
        }
    }
}

/// A call's movements, by token.
#[derive(Debug, Default)]
pub(crate) struct Movements {
    pub net: BTreeMap<Address, Movement>,
    /// All that went out, whatever came back. Repayments are left out, and so is what only passed from a position or
    /// a lender into the wallet.
    pub sent: BTreeMap<Address, I256>,
}

impl Movements {
    pub fn of(ledger: &Ledger) -> Self {
        #[derive(Default)]
        struct Gross {
            paid: I256,
            received: I256,
            drawn: I256,
            repaid: I256,
        }
        let mut tokens = BTreeMap::<Address, (Movement, Gross)>::new();
        let owner = ledger.owner();
        for flow in ledger.flows().iter().filter(|flow| flow.from == owner || flow.to == owner) {
            let (net, gross) = tokens.entry(flow.token).or_default();
            let (amount, is_out) = (signed(flow.amount), flow.from == owner);
            let (place, tally) = match (flow.kind, is_out) {
                (FlowKind::Token, true) => (&mut net.from_wallet, Some(&mut gross.paid)),
                (FlowKind::Token, false) => (&mut net.from_wallet, Some(&mut gross.received)),
                (FlowKind::Debt, true) => (&mut net.borrowed, Some(&mut gross.drawn)),
                (FlowKind::Debt, false) => (&mut net.borrowed, Some(&mut gross.repaid)),
                (_, true) => (&mut net.from_positions, Some(&mut gross.drawn)),
                (_, false) => (&mut net.from_positions, None),
            };
            *place = place.saturating_add(if is_out { amount } else { -amount });
            if let Some(tally) = tally {
                *tally = tally.saturating_add(amount);
            }
        }
        let mut movements = Self::default();
        for (token, (net, Gross { paid, received, drawn, repaid })) in tokens {
            let drawn_by_others = drawn.saturating_sub(received).max(I256::ZERO);
            let sent = paid.saturating_add(drawn_by_others).saturating_sub(repaid);
            movements.net.insert(token, net);
            movements.sent.extend(sent.is_positive().then_some((token, sent)));
        }
        movements
    }

    pub fn of_token(&self, token: Address) -> Movement {
        self.net.get(&token).copied().unwrap_or_default()
    }
}
