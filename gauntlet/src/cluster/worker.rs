//! A worker's side.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry::Vacant;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use flate2::Compression;
use flate2::read::GzEncoder;
use gauntlet_chain::{Head, Recording, State, WorldKind};
use gauntlet_episode::EpisodeTemplate;
use gauntlet_grimoire::Checker;
use gauntlet_model::fanout::{Part, SharedStore};

use super::{Item, ORDERS, Order, RESULTS, STATE_FILES, VERSION, name_of};
use crate::batch::{Entry, compile};
use crate::travel::StoredWorld;
use crate::{Batch, Engine, Error, Gauntlet, Options, OutsideOptions, RunOptions, Stage};

/// Runs one part, and puts its grimoire in the store. Gives the number of its episodes.
pub(crate) fn fill(
    part: &Part,
    shared: &dyn SharedStore,
    options: &Options,
    run: RunOptions,
) -> Result<u64, Error> {
    let fetch = |kind, which: &dyn std::fmt::Display| {
        shared.get(&name_of(&part.job, kind, which)).map_err(Error::CouldNotRun)
    };
    let order = serde_json::from_slice::<Order>(&fetch(ORDERS, &part.number)?)
        .ok()
        .filter(|order| order.version == VERSION);
    let order = order.ok_or_else(|| {
        Error::CouldNotRun(format!("this worker has Gauntlet {VERSION}, and the run another version"))
    })?;
    let scratch = tempfile::tempdir().map_err(Error::file(&std::env::temp_dir()))?;
    let mut gauntlet = Gauntlet::new(Options {
        outside: OutsideOptions { cache: order.cache, ..options.outside },
        ..options.clone()
    })?;
    let checker = Checker::new()?;
    let mut worlds = BTreeMap::new();
    let mut entries = Vec::new();
    for Item { variant, inputs, seeds } in order.items {
        if let Vacant(unopened) = worlds.entry(inputs.world.hash) {
            let mut head = inputs.world.clone();
            if head.kind == WorldKind::State {
                let copy = scratch.path().join(head.hash.to_string());
                std::fs::write(&copy, fetch(STATE_FILES, &head.hash)?).map_err(Error::file(&copy))?;
                head = Head { origin: copy.display().to_string(), ..head };
            }
            let reopen = gauntlet.worlds.reopener(&head, options.fork_url.as_deref())?;
            unopened.insert(Arc::new(Recording::new(Arc::new(StoredWorld::new(
                &inputs,
                State::default(),
                reopen,
            )))));
        }
        let folder = if inputs.folder.is_dir() {
            inputs.folder.clone()
        } else {
            std::env::current_dir().map_err(Error::file(Path::new(".")))?
        };
        let context = gauntlet.context(&folder);
        let stage = Arc::new(Stage::new(
            inputs.read_scenario(&inputs.scenario)?,
            variant,
            worlds[&inputs.world.hash].clone(),
            &context,
        )?);
        if stage.label.inputs_id != inputs.id() {
            return Err(Error::CouldNotRun(format!(
                "this worker reads `{}` otherwise than the run did",
                stage.scenario().name
            )));
        }
        entries.push(Entry {
            properties: compile(&checker, stage.scenario())?,
            template: EpisodeTemplate { picked: Some(seeds.into()), ..EpisodeTemplate::of(stage) },
        });
    }
    let db = scratch.path().join("part.duckdb");
    let engine = if order.engine == "anvil" { Engine::anvil()? } else { Engine::Embedded };
    let batch = Batch { part_of: Some(order.whole), ..Batch::of(entries, checker, options) };
    let summary =
        batch.judge(&RunOptions { db: db.clone(), engine, timeout: order.timeout, ..run }, &mut ())?.summary;
    if summary.not_run > 0 {
        return Err(Error::CouldNotRun("the part was called off".to_owned()));
    }
    let mut packed = Vec::new();
    std::fs::File::open(&db)
        .and_then(|file| GzEncoder::new(file, Compression::fast()).read_to_end(&mut packed))
        .map_err(Error::file(&db))?;
    shared.put(&name_of(&part.job, RESULTS, part.number), packed).map_err(Error::CouldNotRun)?;
    Ok(summary.counts.episodes)
}
