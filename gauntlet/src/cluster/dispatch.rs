//! The run's side.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::time::Duration;

use flate2::read::GzDecoder;
use gauntlet_agents::CacheMode;
use gauntlet_chain::WorldKind;
use gauntlet_episode::EpisodeTemplate;
use gauntlet_model::fanout::{MAX_PARTS, Part, Queue, SharedStore};

use super::{Item, ORDERS, Order, RESULTS, STATE_FILES, VERSION, name_of};
use crate::batch::Whole;
use crate::swarm::Store;
use crate::{Batch, Error, Observer, RunOptions, Verdict};

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// Enough parts to keep many workers busy, and none so large that losing it costs much.
const USUAL_PARTS: u64 = 32;
const USUAL_MOST_EPISODES: u64 = 250;

/// As [`Batch::run`], on whatever workers there are.
pub(crate) fn dispatch(
    mut batch: Batch,
    options: &RunOptions,
    cache: CacheMode,
    queue: &dyn Queue,
    shared: &dyn SharedStore,
    observer: &mut dyn Observer,
) -> Result<Verdict, Error> {
    batch.give_up_other_engines(&options.engine);
    let (templates, total): (Vec<_>, _) =
        (batch.entries.iter().map(|entry| entry.template.clone()).collect(), batch.episode_count());
    let state_files: Vec<_> =
        batch.worlds().into_iter().filter(|head| head.kind == WorldKind::State).cloned().collect();
    let mut store = Store::open(batch, options)?;
    let job = store.run_id().to_owned();
    let mut left = total;
    let mut work = || {
        for head in &state_files {
            let contents = std::fs::read(&head.origin).map_err(Error::file(head.origin.as_ref()))?;
            shared.put(&name_of(&job, STATE_FILES, head.hash), contents).map_err(Error::CouldNotRun)?;
        }
        let size = (total / USUAL_PARTS).clamp(1, USUAL_MOST_EPISODES).max(total.div_ceil(MAX_PARTS as u64));
        let mut parts = 0;
        for (first_entry, items) in cut(&templates, size) {
            let whole = Whole { run_id: job.clone(), first_entry };
            let order = Order {
                version: VERSION.to_owned(),
                whole,
                engine: options.engine.name().to_owned(),
                timeout: options.timeout,
                cache,
                items,
            };
            shared
                .put(&name_of(&job, ORDERS, parts), serde_json::to_vec(&order).unwrap_or_default())
                .map_err(Error::CouldNotRun)?;
            parts += 1;
        }
        let workflow = queue
            .start(Part { store: shared.place().to_owned(), job: job.clone(), number: parts })
            .map_err(Error::CouldNotRun)?;
        let entries: BTreeMap<_, _> =
            templates.iter().map(|template| template.label.inputs_id.as_str()).zip(0..).collect();
        let mut taken = Vec::new();
        let mut gather = || loop {
            let ended = workflow.has_ended(LOOK_EVERY);
            // A part may be done twice, if a worker was only thought dead.
            for name in shared.list(&format!("{job}/{RESULTS}")).map_err(Error::CouldNotRun)? {
                if !taken.contains(&name) {
                    let packed = shared.get(&name).map_err(Error::CouldNotRun)?;
                    let part = tempfile::NamedTempFile::new().map_err(Error::file(&std::env::temp_dir()))?;
                    std::io::copy(&mut GzDecoder::new(&packed[..]), &mut part.as_file()).map_err(
                        |error| Error::CouldNotRun(format!("{name} could not be unpacked: {error}")),
                    )?;
                    left = left.saturating_sub(store.absorb(
                        part.path(),
                        |inputs| entries.get(inputs).copied(),
                        observer,
                    )?);
                    shared.delete(&name).map_err(Error::CouldNotRun)?;
                    taken.push(name);
                }
            }
            match ended {
                Ok(false) if !options.stop.load(Ordering::Relaxed) => {}
                Ok(true) if left > 0 => {
                    return Err(Error::CouldNotRun(format!(
                        "the workers are done, but their results are not in {}; they must share that store",
                        shared.place()
                    )));
                }
                Ok(has_ended) => return Ok(has_ended),
                Err(why) => {
                    return Err(Error::CouldNotRun(format!(
                        "{why}. What was finished is stored, and --resume runs the rest"
                    )));
                }
            }
        };
        let gathered = gather();
        if !matches!(gathered, Ok(true)) {
            let _ = workflow.abandon();
        }
        gathered
    };
    let worked = if total == 0 { Ok(true) } else { work() };
    for name in [ORDERS, RESULTS, STATE_FILES]
        .iter()
        .flat_map(|kind| shared.list(&format!("{job}/{kind}")).unwrap_or_default())
    {
        let _ = shared.delete(&name);
    }
    worked.map(|_| store.close(left))
}

/// Parts of `size` episodes, each with the index of its first template.
fn cut(templates: &[EpisodeTemplate], size: u64) -> impl Iterator<Item = (usize, Vec<Item>)> {
    let (mut index, mut done) = (0, 0);
    std::iter::from_fn(move || {
        let first = index;
        let mut items = Vec::new();
        let mut room = size;
        while let Some(template) = templates.get(index).filter(|_| room > 0) {
            let end = template.count().min(done + room);
            items.push(Item {
                variant: template.label.variant.clone(),
                inputs: template.label.inputs.clone(),
                seeds: (done..end).map(|number| template.seed(number)).collect(),
            });
            room -= end - done;
            (index, done) = if end == template.count() { (index + 1, 0) } else { (index, end) };
        }
        (room < size).then_some((first, items))
    })
}
