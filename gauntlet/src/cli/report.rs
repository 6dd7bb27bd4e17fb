//! `gauntlet report`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::Args;
use gauntlet_grimoire::Scope;
use gauntlet_model::text::printable;
use gauntlet_model::{EpisodeRecord, Problem};
use gauntlet_reports::report::{Form, Search};
use gauntlet_search::Unit;

use super::{Db, Exit, Strict, deliver, print, quoted};
use crate::analysis::ReportOptions;
use crate::{Error, Reader, analysis};

/// Write a run's verdict, statistics and charts as one HTML file, or in another format
#[derive(Args)]
pub(super) struct Report {
    /// [default: by the ending of --out, or else html]
    #[arg(long, value_parser = Form::NAMED.map(|(_, name, _)| name))]
    format: Option<String>,
    /// [default: report.html for HTML, or else stdout]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Every run, and not just the last
    #[arg(long, conflicts_with = "run")]
    all: bool,
    /// The share of episodes that VaR and CVaR are about. 99% means the same as 1%
    #[arg(long, value_name = "SHARE", default_value = "5%", value_parser = var_level)]
    var_level: f64,
    #[command(flatten)]
    strict: Strict,
    #[command(flatten)]
    which: Which,
}

fn var_level(text: &str) -> Result<f64, String> {
    let percent = match Unit::read(text) {
        Some((Unit::Number, share)) if share < 1.0 => share * 100.0,
        Some((Unit::Percent, percent)) | Some((Unit::Number, percent @ 50.0..)) => percent,
        _ => f64::NAN,
    };
    // Rounded, so that 99.9% is exactly a thousandth.
    let share = (percent.min(100.0 - percent) * 1e7).round() / 1e9;
    if share > 0.0 {
        Ok(share)
    } else {
        Err("it is a share between 0% and 100%, such as 1% or 99%".to_owned())
    }
}

/// Which stored episodes a command is about.
#[derive(Args)]
pub(super) struct Which {
    /// Only this run: its id, the start or end of that, `last` or `previous`
    #[arg(long, value_name = "RUN")]
    pub run: Option<String>,
    /// Only this scenario
    #[arg(long, value_name = "NAME")]
    pub scenario: Option<String>,
    #[command(flatten)]
    pub db: Db,
}

impl Which {
    /// `otherwise` is the scope if no run is named.
    pub fn episodes(&self, reader: &Reader, otherwise: Scope) -> Result<(Scope, Vec<EpisodeRecord>), Error> {
        let scope =
            self.run.as_ref().map(|run| reader.find_run(run)).transpose()?.map_or(otherwise, Scope::Run);
        if let (Some("last"), Scope::Run(id)) = (self.run.as_deref(), &scope)
            && let (newest, _) = reader.find_listed_run("last")?
            && newest != *id
        {
            eprintln!(
                "note: this is of run {id}, since `last` passes over branches and searches; the newest is {newest}"
            );
        }
        let mut episodes = reader.results(&scope)?;
        if let Some(name) = &self.scenario {
            if episodes.iter().all(|episode| episode.scenario != *name) {
                return Err(Problem::unknown(
                    "scenario",
                    name,
                    episodes.iter().map(|episode| &episode.scenario).collect::<BTreeSet<_>>(),
                )
                .into());
            }
            episodes.retain(|episode| episode.scenario == *name);
        }
        Ok((scope, episodes))
    }

    /// The episodes that its run lacks. Of all runs, the last is the one that must be whole.
    pub fn not_run(&self, reader: &Reader, scope: &Scope) -> Result<u64, Error> {
        let run = match scope {
            Scope::Run(id) => Some(id.clone()),
            Scope::All => reader.runs_named("last")?.pop(),
        };
        Ok(run.map_or(Ok(0), |run| reader.not_run(&run, self.scenario.as_deref()))?)
    }
}

impl Report {
    /// A run that was a search stands alone. Beside any other are the searches of its scenarios and, unless it was
    /// named, those that came after it.
    fn subject(
        &self,
        reader: &Reader,
        otherwise: Scope,
    ) -> Result<(Scope, Vec<EpisodeRecord>, Vec<Search>), Error> {
        let named = self.which.run.as_ref().map(|run| reader.find_run(run)).transpose()?;
        let all = reader.searches()?;
        if let Some(run) = named.as_ref().filter(|run| all.iter().any(|search| search.run_id == **run)) {
            let searches = analysis::searches(all, |search| search.run_id == *run)?;
            return Ok((Scope::Run(run.clone()), Vec::new(), searches));
        }
        let only = self.which.scenario.as_ref();
        let (scope, episodes) = match self.which.episodes(reader, otherwise.clone()) {
            Err(Error::Problem(_)) if all.iter().any(|search| Some(&search.scenario) == only) => {
                (otherwise, Vec::new())
            }
            found => found?,
        };
        let scenarios: BTreeSet<_> = episodes.iter().map(|episode| &episode.scenario).chain(only).collect();
        let searches = analysis::searches(all, |search| {
            let is_later = !matches!(&scope, Scope::Run(id) if *id > search.run_id);
            scenarios.contains(&search.scenario) || (is_later && named.is_none() && only.is_none())
        })?;
        Ok((scope, episodes, searches))
    }

    pub fn run(self) -> Exit {
        let ending = self.out.as_ref().and_then(|out| out.extension()?.to_str()).map(str::to_lowercase);
        let named = Form::NAMED.iter().find(|(_, name, usual)| {
            self.format.as_ref().map_or(ending.as_deref() == Some(usual), |format| format == name)
        });
        let form = named.map_or(Form::Html, |(form, ..)| *form);
        let reader = Reader::open(&self.which.db.path)?;
        let last = reader.runs_named("last")?.pop().filter(|_| !self.all).map_or(Scope::All, Scope::Run);
        let (scope, mut episodes, searches) = self.subject(&reader, last)?;
        self.strict.mark_unchecked(&reader, &mut episodes)?;
        let not_run = self.which.not_run(&reader, &scope)?;
        let db = self.which.db.path.to_string_lossy();
        let db_flag = if db == "grimoire.duckdb" { String::new() } else { format!(" --db {}", quoted(&db)) };
        let (strict, var_level) = (self.strict.is_set, self.var_level);
        let options = ReportOptions { form, db_flag, not_run, strict, var_level, searches };
        let (report, text) = analysis::report(&reader, &scope, &episodes, options)?;
        let out = self.out.or((form == Form::Html).then(|| "report.html".into()));
        deliver(out.as_deref(), &text)?;
        if let Some(out) = out.filter(|out| out.is_file()) {
            print(&printable(&format!("{}\nWrote {}\n", report.verdict, out.display())))?;
        }
        Ok(if self.strict.is_set && report.with_caveats + not_run > 0 { 3 } else { 0 })
    }
}
