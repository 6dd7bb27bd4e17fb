//! Reading a scenario's price files into its settings, so that they stay aligned in time.

use std::sync::Arc;

use gauntlet_model::limits::{MAX_RECORDED_ROWS, MAX_STEPS};
use gauntlet_model::text::count;
use gauntlet_model::{Date, Problem, Span, format_time};
use serde_json::{Value, json};

use super::cells::Cells;
use super::course::greatest_divisor;
use super::history::{Bar, Recorded};
use super::spec::{Start, TokenMarket};
use crate::prices::{Cut, Layout, SECOND, Series};
use crate::{Files, Scenario};

/// A market that has a file.
struct Source {
    token: String,
    file: String,
    layout: Layout,
    from: Option<Start>,
    block: Option<Span>,
}

/// What came of reading one.
struct Reading {
    recorded: Recorded,
    /// How it was read.
    note: String,
    warnings: Vec<String>,
}

impl Source {
    fn blame(&self, key: &str, problem: Problem) -> Problem {
        problem.at(key).at(&self.token).at("market")
    }

    fn is_drawn(&self) -> bool {
        self.block.is_some() || matches!(self.from, Some(Start::Between(..)))
    }

    /// All that its recorded prices depend on, but for the scenario's length and step.
    fn settings(&self) -> String {
        let Layout { column, dates, decimal, time_column, stamped, volumes } = &self.layout;
        let kinds = [dates.map(|order| order as u8), stamped.map(|stamp| stamp as u8)];
        let (from, block) = (self.from.map(Start::bounds), self.block.map(|block| block.0));
        json!([self.file, from, block, column, time_column, kinds, decimal, volumes]).to_string()
    }

    fn grain(&self, step: Span) -> Span {
        Span(greatest_divisor(step.0, self.block.unwrap_or(step).0))
    }

    /// How much of the history a scenario of this length can meet.
    fn length(&self, reach: u64, scenario: Span) -> Span {
        Span(if self.block.is_some() { reach } else { reach + scenario.0 })
    }
}

impl Scenario {
    /// Gives each market with a file its `recorded` prices, unless it has them already.
    pub(crate) fn record_files(&mut self, files: &mut Files, settings: &mut Value) -> Result<(), Problem> {
        let sources = self.sources()?;
        let recorded = |source: &Source| {
            self.market[&source.token].recorded.as_ref().filter(|it| {
                it.serves(&source.settings(), source.length(it.reach, self.end()), source.grain(self.step))
            })
        };
        let (drawn, fixed): (Vec<_>, Vec<_>) = sources.iter().partition(|source| source.is_drawn());
        let parts = |source| recorded(source).map(|it| (it.origin, it.reach, it.stride));
        let are_aligned =
            drawn.iter().all(|source| parts(source).is_some() && parts(source) == parts(drawn[0]));
        let mut groups: Vec<Vec<&Source>> = fixed
            .into_iter()
            .filter(|source| recorded(source).is_none())
            .map(|source| vec![source])
            .collect();
        groups.extend((!are_aligned).then_some(drawn));
        for group in groups {
            for (source, Reading { recorded, note, warnings }) in
                group.iter().zip(self.record(&group, files)?)
            {
                self.warnings.extend(warnings);
                self.notes.push(format!("{}: {note}", source.token));
                self.set_recorded(&source.token, recorded, settings);
            }
        }
        Ok(())
    }

    fn set_recorded(&mut self, token: &str, recorded: Recorded, settings: &mut Value) {
        settings["market"][token]["recorded"] = json!(recorded);
        self.market[token].recorded = Some(recorded);
    }

    fn delays(&self) -> Vec<Span> {
        self.agents.values().map(|agent| agent.latency).collect()
    }

    /// Gives a `chain` market what was read for it. The `bars` are in order, each of one moment, and the first is at zero.
    #[doc(hidden)]
    pub fn record_chain(&mut self, token: &str, recorded: Recorded, bars: &[Bar]) {
        let cells = Cells::new(self.step, &self.delays(), self.end());
        let mut merged = Vec::<Bar>::new();
        for cell in bars.chunk_by(|one, next| cells.of_time(one.time) == cells.of_time(next.time)) {
            // A bar's volume is spread back to the bar before, so the quiet time between them needs one of its own.
            if let Some(last) = merged.last().filter(|last| last.time + 1 < cell[0].time) {
                merged.push(Bar::at(cell[0].time - 1, last.price));
            }
            merged.extend(cell.iter().cloned().reduce(Bar::followed_by));
        }
        let mut settings = std::mem::take(&mut self.settings);
        self.set_recorded(
            token,
            Recorded { length: self.end().0, rows: Recorded::write(&merged), ..recorded },
            &mut settings,
        );
        self.settings = settings;
    }

    /// Takes what another scenario has read from the chain, which spares reading it again if it serves this one too.
    #[doc(hidden)]
    pub fn borrow_chain_history(&mut self, other: &Self) {
        let mut settings = std::mem::take(&mut self.settings);
        let is_alike = other.end() == self.end() && other.delays() == self.delays();
        for (token, market) in other.market.iter().filter(|(_, market)| is_alike && market.is_of_chain()) {
            let lacks_it =
                self.market.get(token).is_some_and(|own| own.is_of_chain() && own.recorded.is_none());
            if let Some(recorded) = market.recorded.clone().filter(|_| lacks_it) {
                self.set_recorded(token, recorded, &mut settings);
            }
        }
        self.settings = settings;
    }

    /// The time of the last step.
    pub fn end(&self) -> Span {
        Span(self.last_step() * self.step.0)
    }

    fn sources(&self) -> Result<Vec<Source>, Problem> {
        let mut sources = Vec::new();
        for (token, market) in &self.market {
            let here = |problem: Problem| problem.at(token).at("market");
            let Some((file, mut layout)) = market.file().map_err(here)? else { continue };
            layout.volumes = self.volume_columns(token);
            let TokenMarket { from, block, .. } = *market;
            if block.is_some_and(|block| block == Span::ZERO || self.end().0 / block.0 > MAX_STEPS) {
                let message = format!("a scenario has at most {}", count(MAX_STEPS, "block"));
                return Err(here(Problem::new(message).help("lengthen the block").at("block")));
            }
            sources.push(Source { token: token.clone(), file, layout, from, block });
        }
        let Some(first) = sources.iter().find(|source| source.is_drawn()) else { return Ok(sources) };
        let (name, block) = (first.token.clone(), first.block);
        let from = sources.iter().filter(|source| source.is_drawn()).find_map(|source| source.from);
        for source in &mut sources {
            source.from = source.from.or(from);
            let key = match source.block {
                Some(_) if source.block != block => "block",
                None if block.is_some() => "model",
                _ if source.from != from => "from",
                _ => continue,
            };
            let message = format!("these prices would not stay aligned in time with {name}'s");
            let help = "give all files the same `model`, `from` and `block`";
            return Err(source.blame(key, Problem::new(message).help(help)));
        }
        Ok(sources)
    }

    /// Reads files that share their `from` and `block`.
    fn record(&self, group: &[&Source], files: &mut Files) -> Result<Vec<Reading>, Problem> {
        let read = |source: &&Source| {
            files.series(&source.file, &source.layout).map_err(|problem| {
                let needed = self.market[&source.token].recorded.as_ref().map(|stored| {
                    let help = format!(
                        "its stored prices cover {} under the settings that it had; for more, put the file back, \
                         or set market.{}.file to where it is",
                        Span(stored.length - if source.block.is_some() { 0 } else { stored.reach.min(stored.length) }),
                        source.token
                    );
                    problem.clone().help(help)
                });
                source.blame("file", needed.unwrap_or(problem))
            })
        };
        let all: Vec<Arc<Series>> = group.iter().map(read).collect::<Result<_, _>>()?;
        let (origin, reach) = self.reach(group, &all)?;
        let grain = group[0].grain(self.step);
        let longest_gap = all.iter().map(|series| series.usual_gap().0).max().unwrap_or_default();
        let stride = longest_gap.max(1).next_multiple_of(grain.0);
        let reach = reach - reach % stride;
        if let Some(block) = group[0].block {
            check_block(block.0, longest_gap.max(1), reach)
                .map_err(|problem| group[0].blame("block", problem))?;
        }
        let delays = self.delays();
        let cut = Cut {
            origin,
            length: group[0].length(reach, self.end()),
            grain,
            delays: &delays,
            warm_up: Span(self.warm_up.saturating_mul(self.step.0).min(1 << 40)),
            uses_all: self.within_step == crate::WithinStep::Extremes,
        };
        let one = |(source, series): (&&Source, &Arc<Series>)| {
            let key = if self.market[&source.token].from.is_some() { "from" } else { "file" };
            let (bars, is_merged) = series.cut(&cut).map_err(|problem| source.blame(key, problem))?;
            if bars.len() > MAX_RECORDED_ROWS {
                let message = format!("it would store over the limit of {}", count(MAX_RECORDED_ROWS, "row"));
                return Err(
                    source.blame(key, Problem::new(message).help("narrow `from`, or lengthen the step"))
                );
            }
            let recorded = Recorded {
                of: source.settings(),
                origin: (origin / SECOND) as u64,
                length: cut.length.0,
                grain: if is_merged { grain.0 } else { 1 },
                reach,
                stride: if reach > 0 { stride } else { 0 },
                gap: series.gap_within(&cut).0,
                columns: source.layout.volumes.clone(),
                rows: Recorded::write(&bars),
                ..Recorded::default()
            };
            let market = &self.market[&source.token];
            if market.recorded.as_ref().is_some_and(|stored| stored.is_contradicted_by(&recorded, grain)) {
                let message = format!("{} has changed since its prices were stored", source.file);
                return Err(source.blame(
                    "file",
                    Problem::new(message).help("put it back as it was, or run the scenario anew"),
                ));
            }
            Ok(Reading { recorded, note: series.describe(&cut), warnings: series.warnings(&cut) })
        };
        group.iter().zip(&all).map(one).collect()
    }

    /// The Unix nanoseconds at which the first part starts, and the seconds after that which parts are drawn from.
    fn reach(&self, group: &[&Source], all: &[Arc<Series>]) -> Result<(i128, u64), Problem> {
        let nanos = |date: Date| i128::from(date.0) * SECOND;
        let first = all.iter().map(|series| series.span()[0]).max().unwrap_or_default();
        let last = all.iter().map(|series| series.span()[1]).min().unwrap_or_default();
        let (start, end) = match (group[0].from, group[0].block) {
            (Some(Start::Between(start, end)), _) => (nanos(start), nanos(end)),
            (Some(Start::At(start)), Some(_)) => (nanos(start), last),
            (Some(Start::At(start)), None) => (nanos(start), nanos(start)),
            (None, Some(_)) => (first, last),
            (None, None) => (first, first),
        };
        for (source, series) in group.iter().zip(all).filter(|(source, _)| source.block.is_none()) {
            let latest = series.holds_until() - i128::from(self.end().0) * SECOND;
            if (start..end).contains(&latest) {
                let message = format!("{} is too short for a window that starts so late", source.file);
                let help = format!("end the range by {}", format_time((latest / SECOND) as u64));
                return Err(source.blame("from", Problem::new(message).help(help)));
            }
        }
        Ok((start, ((end - start).max(0) / SECOND) as u64))
    }
}

/// All in seconds. A part of a row would add time to a block and no move, and so make the prices calmer than they were.
fn check_block(block: u64, gap: u64, history: u64) -> Result<(), Problem> {
    let over = block % gap;
    // Rows may be a few seconds off their marks.
    if block < gap - gap / 50 || (over > block / 100 && gap - over > gap / 50) {
        return Err(Problem::new(format!(
            "a block is a whole number of rows, which are {} apart",
            Span(gap)
        )));
    }
    if 2 * block > history {
        return Err(Problem::new(format!(
            "a block is at most half of the history, which is {} in all",
            Span(history)
        )));
    }
    Ok(())
}
