//! Places where an episode could not follow Base, so that its verdict may not hold there.

use crate::record::{Happening, History};
use crate::text::words;

words! {
    #[non_exhaustive]
    pub enum CaveatKind {
        /// The market could not take a pool to its price.
        PoolOffPrice = "pool_off_price",
        /// Others' trades, or an event, did less than the scenario says.
        TradeFellShort = "trade_fell_short",
        /// The keeper could not liquidate a loan that was open to it.
        NotLiquidated = "not_liquidated",
        /// An agent holds or owes a token whose price nothing moves.
        NoPricePath = "no_price_path",
        /// A lender's oracle may not follow the scenario's prices.
        OracleMismatch = "oracle_mismatch",
        /// An agent used a pool that the market leaves alone, and that was off its price.
        StalePoolUsed = "stale_pool_used",
        /// An agent asked a pool for past prices that the market had deferred.
        PoolHistorySkipped = "pool_history_skipped",
        /// An agent used a protocol that the scenario does not, so nothing there was valued, tracked or liquidated.
        ProtocolNotInUse = "protocol_not_in_use",
        /// An agent left value in a contract that it deployed and does not own, where it is neither valued nor capped.
        UnownedValue = "unowned_value",
        /// An agent provided liquidity in a pool of the replica whose depth lies around another price.
        DepthOffPrice = "depth_off_price",
        /// An agent has a position that Gauntlet cannot find, and so neither values nor caps.
        PositionNotSeen = "position_not_seen",
        /// An agent has liquidity under a hook that may charge for taking it out, or refuse to.
        ExitNotValued = "exit_not_valued",
        /// A builtin could not do what its parameters ask, so the episode is not of the strategy that was meant.
        TargetNotReached = "target_not_reached",
        /// Between two steps a price went far enough to liquidate a loan, and the episode did not visit it.
        ExtremeNotMet = "extreme_not_met",
        /// An agent's fees change with the step: they came from a few large swaps, or an event lasted to the next step.
        FeesDependOnStep = "fees_depend_on_step",
        /// An agent has a loan or liquidity, and a price file's rows are further apart than the steps.
        CoarsePrices = "coarse_prices",
        /// An agent lends or borrows where an adaptive rate has drifted far, with nobody to answer it.
        RateRanAway = "rate_ran_away",
        /// A program may write, and never tried to.
        NeverTried = "never_tried",
        /// A program's transaction still waited for an earlier nonce when its turn ended.
        TransactionStuck = "transaction_stuck",
        /// A daemon was still at work on one step when the next began.
        DaemonLate = "daemon_late",
        /// A daemon's turns ended without its looking at the market.
        DaemonIdle = "daemon_idle",
        /// After a branch or a rewind, a program began without its state folder, or Python without its modules' variables.
        StateNotRestored = "state_not_restored",
        /// An agent sent ETH with call data to an address that has no code.
        PaidToNoCode = "paid_to_no_code",
        /// An agent went on after a model's reply was cut off, refused or filtered, or its request was turned down.
        ModelDidNotAnswer = "model_did_not_answer",
        /// A live session was ended before its scenario's last step.
        EndedEarly = "ended_early",
        /// It was stored before caveats were looked for. Only `--strict` adds this one, and it is never stored.
        NotChecked = "not_checked",
        /// A property may be meant to compare episodes, and was shown one.
        PropertySeesOneEpisode = "property_sees_one_episode",
    }
}

/// A row of the table `caveats`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Caveat<'a> {
    /// The word of a [`CaveatKind`].
    pub kind: &'a str,
    /// The first step at which it was so.
    pub step: i32,
    pub detail: &'a str,
}

/// A history keeps its caveats among its events, since one more public field would break programs that name them all.
const MARK: &str = "caveat:";

impl Happening {
    pub fn as_caveat(&self) -> Option<Caveat<'_>> {
        Some(Caveat { kind: self.kind.strip_prefix(MARK)?, step: self.step, detail: &self.detail })
    }
}

impl History {
    /// In order of step.
    pub fn caveats(&self) -> impl Iterator<Item = Caveat<'_>> {
        self.events.iter().filter_map(Happening::as_caveat)
    }

    pub fn add_caveat(&mut self, kind: &str, step: i32, detail: String) {
        let place = self.events.partition_point(|event| event.step <= step);
        self.events.insert(place, Happening { step, agent: None, kind: format!("{MARK}{kind}"), detail });
    }

    pub fn remove_caveats(&mut self, kind: CaveatKind) {
        self.events.retain(|event| event.as_caveat().is_none_or(|caveat| caveat.kind != kind.as_str()));
    }
}
