//! The turn of a program that never ends one: it is over once the program has seen the new block, and gone quiet.

use std::time::Duration;

use alloy_primitives::B256;
use gauntlet_agents::{Stop, Turn};
use gauntlet_model::CaveatKind;
use gauntlet_scenarios::Daemon;

use super::{Node, reader};
use crate::Request;
use crate::rpc::{Failure, param};

/// One that is computing is given up to so many times its `quiet`. Some never rest.
const PATIENCE_WITH_WORK: u32 = 10;
/// How long a quiet poller is waited for. Stock clients poll every 4 s or less.
const PATIENCE_WITH_POLLS: Duration = Duration::from_secs(5);
/// So many turns in a row without a look at the market are a caveat.
const IDLE_TURNS: u64 = 3;

impl Node {
    pub(super) fn begin_daemons_turn(
        &mut self,
        turn: &mut Turn,
        daemon: Daemon,
        is_new: bool,
    ) -> Result<(), Stop> {
        let mut states = turn.shared().journal.program_states.iter();
        let seen_until = states.rfind(|state| *state.agent == *turn.name()).map(|state| state.block);
        self.confirmations = daemon.confirmations;
        let reader = reader(&mut self.heads, turn)?;
        if reader.archive.has_block_each_transaction() {
            (1..daemon.confirmations).for_each(|_| reader.archive.add_empty_block(0));
        }
        let one_by_one = self.attention.habits.scans_blocks && self.filters.subscribes_to_heads();
        reader.heads.hold(reader.archive, one_by_one);
        if daemon.confirmations > 1 {
            reader.heads.show_own_blocks();
        }
        // On a real node the next block would reach a new watcher within seconds. Here it would be a step late.
        self.filters.start_new_ones_after(is_new.then(|| seen_until.unwrap_or(reader.head())));
        self.may_need_next_head = is_new && reader.archive.has_block_each_transaction();
        Ok(())
    }

    /// Gives a daemon that has gone quiet any block that it has yet to be told of. True if there is none.
    pub(crate) fn daemon_is_done(
        &mut self,
        turn: &mut Turn,
        daemon: Daemon,
        is_computing: impl FnOnce() -> bool,
    ) -> Result<bool, Stop> {
        let quiet = self.attention.quiet_for();
        if quiet < daemon.quiet {
            return Ok(false);
        }
        if quiet > PATIENCE_WITH_POLLS + daemon.quiet {
            self.attention.habits.polls_head = false;
            self.filters.stop_waiting();
        }
        let is_patient = quiet < daemon.quiet * PATIENCE_WITH_WORK;
        if self.unseen(turn)?.is_some()
            || (is_patient && (self.attention.has_burst_within(daemon.quiet) || is_computing()))
        {
            return Ok(false);
        }
        let reader = reader(&mut self.heads, turn)?;
        if std::mem::take(&mut self.may_need_next_head) && self.attention.habits.waits_for_next_head() {
            reader.archive.add_empty_block(0);
            reader.heads.hold(reader.archive, false);
        } else if !reader.heads.release_next(reader.archive) {
            self.note_if_inattentive(turn, daemon)?;
            return Ok(true);
        }
        self.attention.note_news();
        self.wake(turn).map(|()| false)
    }

    /// What it has yet to do before it has seen this turn's block.
    fn unseen(&mut self, turn: &mut Turn) -> Result<Option<&'static str>, Stop> {
        let (reader, attention) = (&mut reader(&mut self.heads, turn)?, &self.attention);
        let has_untold = match self.filters.has_untold(reader) {
            Err(Failure::Stopped(stop)) => return Err(stop),
            untold => untold.unwrap_or(false),
        };
        Ok(if has_untold {
            Some("poll its filters")
        } else if attention.is_behind()
            || (attention.habits.polls_head && !reader.heads.has_been_told(reader.archive))
        {
            Some("ask for the new block")
        } else if !attention.has_read && !self.filters.has_subscription() {
            Some("read the chain")
        } else {
            None
        })
    }

    /// Its turn can end while its strategy sleeps, or stays some blocks behind. Both would pass for caution.
    fn note_if_inattentive(&mut self, turn: &mut Turn, daemon: Daemon) -> Result<(), Stop> {
        let is_idle = !self.attention.has_looked && !self.filters.watches_logs();
        let idle_turns = &mut self.attention.habits.idle_turns;
        *idle_turns = if is_idle { *idle_turns + 1 } else { 0 };
        if *idle_turns >= IDLE_TURNS && !daemon.is_tuned {
            let why = format!(
                "read no contract, balance or log and wrote nothing in {IDLE_TURNS} steps running. If its strategy is on a \
                 timer, set `daemon.quiet` above its period; if it counts blocks, it is told of one a step"
            );
            turn.note_caveat(CaveatKind::DaemonIdle, &why);
        }
        let reader = reader(&mut self.heads, turn)?;
        let (head, read_until) = (reader.head(), reader.heads.logs_read_until);
        let has_missed = |until: &u64| !reader.archive.landed_in(until.saturating_add(1)..=head).is_empty();
        if let Some(until) = read_until.filter(has_missed) {
            let why = format!(
                "read logs only up to {} blocks behind the head, and so sees each step's a step late; set `daemon.confirmations` above that",
                head - until
            );
            turn.note_caveat(CaveatKind::DaemonLate, &why);
        }
        Ok(())
    }

    /// A daemon that was still at work when a turn ended carries on in the next, at other prices.
    pub(crate) fn note_if_late(&self, turn: &mut Turn, request: &Request) {
        let journal = &turn.shared().journal;
        let is_from_earlier_turn = |hash: B256| {
            let own = journal.history.txs.iter().rfind(|tx| tx.hash == hash && *tx.agent == *turn.name());
            own.is_some_and(|tx| (0..journal.step).contains(&tx.step))
        };
        let asks_again = request.method == "eth_getTransactionReceipt"
            && !self.attention.habits.scans_blocks
            && param(&request.params, 0).is_ok_and(is_from_earlier_turn);
        let why = if asks_again {
            "asked for the receipt of a transaction from an earlier step; if it waits for confirmations, set `daemon.confirmations`"
        } else if request.may_write(turn.toolset()) && self.attention.is_behind() {
            "wrote before it had seen the step's block, so its last turn may have ended too soon; raise `daemon.quiet`"
        } else {
            return;
        };
        turn.note_caveat(CaveatKind::DaemonLate, why);
    }

    /// What a turn that ran out of time was waiting for.
    pub(crate) fn awaited(&mut self, turn: &mut Turn, daemon: Option<Daemon>) -> Result<String, Stop> {
        let last = match &self.attention.habits.last_asked {
            Some(method) => format!("its last request was {method}"),
            None => "it has made no request".to_owned(),
        };
        let stuck = self
            .outbox
            .first_queued()
            .map(|nonce| format!(", and its nonce {nonce} waits for an earlier one"));
        let last = format!("{last}{}", stuck.unwrap_or_default());
        Ok(match (daemon, self.unseen(turn)?) {
            (None, _) => {
                format!(
                    "its program to exit or call end_turn ({last}); for one that runs for ever, set `daemon = true`"
                )
            }
            (Some(_), Some(unseen)) => format!("its daemon to {unseen} ({last})"),
            (Some(daemon), None) => {
                format!(
                    "its daemon to go {} ms without a write or a new answer ({last})",
                    daemon.quiet.as_millis()
                )
            }
        })
    }
}
