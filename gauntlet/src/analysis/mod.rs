//! From a grimoire to what reports, comparisons and verdicts are made of.

mod assumptions;
mod least_grant;
pub mod pairing;
pub mod verify;

use std::collections::BTreeMap;

use gauntlet_episode::Inputs;
use gauntlet_grimoire::{Reader, Scope, StoredSearch};
use gauntlet_model::EpisodeRecord;
use gauntlet_reports::by_variant;
use gauntlet_reports::report::{Denials, Exhibits, Form, Report, Search};

pub(crate) use self::least_grant::LeastGrant;
use crate::Error;

const FAN_POINTS: usize = 100;
const SEARCHES_SHOWN: usize = 20;

/// What each set of episodes ran on, by its id.
fn inputs_of(reader: &Reader, episodes: &[EpisodeRecord]) -> Result<BTreeMap<String, Inputs>, Error> {
    let ids: Vec<_> = by_variant(episodes).map(|alike| alike[0].inputs_id.as_str()).collect();
    let parse = |(id, json): (String, String)| {
        Ok((
            id,
            serde_json::from_str(&json)
                .map_err(|error| Error::BadInput(format!("a stored scenario is damaged: {error}")))?,
        ))
    };
    reader.inputs_by_id(&ids)?.into_iter().map(parse).collect()
}

/// What a report is to be like.
pub struct ReportOptions {
    pub form: Form,
    /// What a command needs to find the grimoire.
    pub db_flag: String,
    pub not_run: u64,
    pub strict: bool,
    pub var_level: f64,
    pub searches: Vec<Search>,
}

/// Those that ended with a result and are `wanted`, the newest first.
pub fn searches(
    stored: Vec<StoredSearch>,
    wanted: impl Fn(&StoredSearch) -> bool,
) -> Result<Vec<Search>, Error> {
    let read = |StoredSearch { command, result, .. }: StoredSearch| {
        Some(serde_json::from_str(&result?).map(|search| Search { command, ..search }))
    };
    let all = stored.into_iter().filter(wanted).filter_map(read).take(SEARCHES_SHOWN);
    all.collect::<Result<_, _>>()
        .map_err(|error| Error::BadInput(format!("a stored search is damaged: {error}")))
}

/// `episodes` are of the `scope`, perhaps not all.
pub fn report(
    reader: &Reader,
    scope: &Scope,
    episodes: &[EpisodeRecord],
    ReportOptions { form, db_flag, not_run, strict, var_level, searches }: ReportOptions,
) -> Result<(Report, String), Error> {
    let denials = reader.denials(scope)?.rows.into_iter().filter_map(|row| {
        let [scenario, agent, grant_key, calls, episodes, example] =
            row.into_iter().flatten().collect::<Vec<_>>().try_into().ok()?;
        Some(Denials {
            scenario,
            agent,
            grant_key,
            calls: calls.parse().ok()?,
            episodes: episodes.parse().ok()?,
            example,
        })
    });
    let variants: Vec<_> = by_variant(episodes).map(|alike| &alike[0]).collect();
    let denials = denials.filter(|row| variants.iter().any(|one| one.scenario == row.scenario)).collect();
    let about = if let Scope::Run(id) = scope { format!("run {id}") } else { "all runs".to_owned() };
    let mut report = Report::new(about, episodes, denials, not_run, strict, var_level);
    report.add_searches(searches);
    let inputs = inputs_of(reader, episodes)?;
    for (figures, inputs) in report
        .scenarios
        .iter_mut()
        .zip(&variants)
        .filter_map(|(figures, one)| Some((figures, inputs.get(&one.inputs_id)?)))
    {
        figures.description = inputs.scenario["description"].as_str().unwrap_or_default().to_owned();
        figures.assumptions = assumptions::of(inputs);
        let swept = gauntlet_reports::grid::pairs(&figures.variant.to_string());
        figures.assumptions.extend((!swept.is_empty()).then(|| format!("This variant has {swept}.")));
    }
    let mut measures = BTreeMap::<String, Vec<_>>::new();
    for (id, of_agent) in reader.measures(scope)? {
        measures.entry(id).or_default().push(of_agent);
    }
    for (figures, alike) in report.scenarios.iter_mut().zip(by_variant(episodes)) {
        figures.add_measures(
            &alike.iter().filter_map(|episode| measures.get(&episode.id)).flatten().collect::<Vec<_>>(),
        );
    }
    let mut exhibits = Exhibits { episodes, db_flag, ..Exhibits::default() };
    if form == Form::Html {
        let charted: Vec<_> =
            report.in_detail().into_iter().map(|index| variants[index].inputs_id.as_str()).collect();
        for spread in reader.spreads(scope, &charted, FAN_POINTS)? {
            let fan = exhibits.fans.entry((spread.inputs_id, spread.agent)).or_default();
            fan.push((spread.seconds, spread.usd));
        }
        let ids = report.worth_telling(episodes);
        exhibits.told = ids.into_iter().map(|id| reader.episode(id)).collect::<Result<_, _>>()?;
        exhibits.branches = reader.branches()?;
    }
    let text = report.render(form, &exhibits).map_err(Error::CouldNotRun)?;
    Ok((report, text))
}
