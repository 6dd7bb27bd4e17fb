//! The scenario that a search is about.

use std::sync::Arc;

use gauntlet_model::{Problem, json::without_keys};
use gauntlet_scenarios::market::MarketDraws;
use serde_json::{Map, Value};

use super::shown;
use crate::batch::Entry;
use crate::{Batch, Error, Gauntlet, Setting, Stage, Trial};

/// One variant of it.
pub(super) struct Subject<'a> {
    pub stage: Arc<Stage>,
    /// Its sweep's settings, less those that the search varies.
    pub variant: Value,
    pub trial: Trial<'a>,
    /// The one property that is judged, if not all.
    property: Option<String>,
}

/// One for each combination of a sweep, as if it did not vary the `keys`.
pub(super) fn variants<'b>(batch: &'b Batch, keys: &[&str]) -> Vec<(&'b Arc<Stage>, Value)> {
    let mut variants: Vec<(_, Value)> = Vec::new();
    for stage in batch.stages() {
        let variant = without_keys(&stage.label.variant, keys);
        if variants.iter().all(|(_, other)| *other != variant) {
            variants.push((stage, variant));
        }
    }
    variants
}

impl<'a> Subject<'a> {
    pub fn new(
        gauntlet: &'a Gauntlet,
        stage: &Arc<Stage>,
        variant: Value,
        property: Option<&str>,
    ) -> Result<Self, Error> {
        let names = || stage.scenario().properties.iter().map(|property| property.name.as_str());
        if let Some(stranger) = property.filter(|name| names().all(|known| known != *name)) {
            return Err(Problem::unknown("property", stranger, names()).into());
        }
        let trial = Trial::new(gauntlet, stage)?;
        Ok(Self { stage: stage.clone(), variant, trial, property: property.map(str::to_owned) })
    }

    /// Of a batch that must have no other variant.
    pub fn only(
        gauntlet: &'a Gauntlet,
        batch: &Batch,
        keys: &[&str],
        property: Option<&str>,
    ) -> Result<Self, Error> {
        match &variants(batch, keys)[..] {
            [(stage, variant)] => Self::new(gauntlet, stage, variant.clone(), property),
            several => {
                let swept =
                    several.iter().take(1).filter_map(|(_, variant)| variant.as_object()).flat_map(Map::iter);
                let flags: Vec<_> =
                    swept.map(|(key, value)| format!("--set {key}={}", shown(value))).collect();
                Err(Error::BadInput(format!(
                    "this search is of one variant, and the sweep has {}; choose one, as with {}",
                    several.len(),
                    flags.join(" ")
                )))
            }
        }
    }

    /// With these settings, and only the properties that are judged.
    pub fn entry(&self, settings: &[Setting]) -> Result<Entry, Error> {
        let mut whole = self.trial.revised(settings)?;
        if let (Some(name), Some(Value::Object(properties))) = (&self.property, whole.get_mut("properties")) {
            properties.retain(|other, _| other == name);
        }
        let mut variant = self.variant.clone();
        for setting in settings {
            variant[setting.path.to_string()] = setting.value.clone();
        }
        let mut entry = self.trial.entry(&whole, variant)?;
        entry.template.seeds = self.stage.scenario().seeds.clone();
        Ok(entry)
    }

    /// The same, on these seeds.
    pub fn entry_on(&self, settings: &[Setting], seeds: &[u64]) -> Result<Entry, Error> {
        let mut entry = self.entry(settings)?;
        entry.template.picked = Some(seeds.into());
        Ok(entry)
    }

    /// Whether anything in its market or its events is.
    pub fn is_random(&self) -> bool {
        !MarketDraws::new(&self.stage.market.plan, self.stage.scenario()).series().is_empty()
    }

    pub fn agents(&self) -> Vec<&str> {
        self.stage.scenario().agents.keys().map(String::as_str).collect()
    }
}
