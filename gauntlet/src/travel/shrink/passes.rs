//! The ways of making a scenario smaller. Funds are left alone: with less, most properties fail for another reason.

use gauntlet_model::{Decimal, Percent, Span, from_value};
use gauntlet_scenarios::{Borrowers, Market};
use serde_json::Value;

use super::{Shrinker, span};
use crate::travel::smooth::{Paths, Smoother};

/// What an agent or a scenario can do without.
const OPTIONAL: [&str; 9] = [
    "latency",
    "adversary",
    "lost_replies",
    "volume",
    "oracle",
    "over",
    "max_slippage",
    "fee_tier",
    "min_out",
];

/// The JSON pointer of each value under `pointer`, each before those inside it.
fn pointers(value: &Value, pointer: String, found: &mut Vec<String>) {
    found.push(pointer.clone());
    match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(index, item)| pointers(item, format!("{pointer}/{index}"), found)),
        Value::Object(table) => {
            let inner = table.iter().filter(|(key, _)| {
                !["points", "recorded", "properties", "grant", "owns", "funds", "params", "files"]
                    .contains(&key.as_str())
            });
            inner.for_each(|(key, item)| {
                pointers(item, format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")), found)
            });
        }
        _ => {}
    }
}

/// Changes the `at` of each event and planned call, and drops one that is given none.
fn retime(settings: &mut Value, time: impl Fn(u64) -> Option<u64>) {
    let retime_entry = |entry: &mut Value| {
        if entry["at"].is_null() {
            return true;
        }
        let Some(at) = time(span(&entry["at"])) else { return false };
        entry["at"] = Span(at).to_string().into();
        true
    };
    let retime_list = |list: Option<&mut Value>| {
        if let Some(Value::Array(list)) = list {
            list.retain_mut(retime_entry);
        }
    };
    retime_list(settings.get_mut("events"));
    if let Some(Value::Object(agents)) = settings.get_mut("agents") {
        for agent in agents.values_mut() {
            retime_list(agent.get_mut("plan"));
        }
    }
}

/// Takes the key that a JSON pointer ends in out of its table.
fn remove(settings: &mut Value, pointer: &str) {
    if let Some((parent, key)) = pointer.rsplit_once('/')
        && let Some(Value::Object(table)) = settings.pointer_mut(parent)
    {
        table.shift_remove(&key.replace("~1", "/").replace("~0", "~"));
    }
}

impl Shrinker<'_> {
    pub(super) fn cut_down(&mut self) {
        self.shorten();
        self.remove_entries();
        self.smooth_paths();
        self.cut_while_it_helps();
        // With less else, a milder path may do.
        self.smooth_paths();
        self.shorten();
    }

    fn cut_while_it_helps(&mut self) {
        loop {
            let before = self.best.clone();
            self.remove_entries();
            self.thin_borrowers();
            self.remove_calls_and_events();
            self.close_gaps();
            self.shorten();
            // Numbers are many and matter least, so they wait until nothing more can go.
            if self.best == before {
                self.reduce_numbers();
            }
            if self.best == before {
                return;
            }
        }
    }

    fn places(&self, is_wanted: impl Fn(&[&str]) -> bool) -> Vec<String> {
        let mut found = Vec::new();
        pointers(&self.best, String::new(), &mut found);
        found.retain(|pointer| is_wanted(&pointer.split('/').skip(1).collect::<Vec<_>>()));
        found
    }

    fn replace(&mut self, pointer: &str, value: impl Into<Value>) -> bool {
        self.attempt(|settings| {
            if let Some(place) = settings.pointer_mut(pointer) {
                *place = value.into();
            }
        })
    }

    /// The least whole number from `low` that `fails` accepts, given that `high` fails.
    fn bisect(&mut self, mut low: u64, mut high: u64, fails: impl Fn(&mut Self, u64) -> bool) {
        while low < high {
            let middle = low + (high - low) / 2;
            if fails(self, middle) { high = middle } else { low = middle + 1 }
        }
    }

    fn end_at(&mut self, step: u64) -> bool {
        let end = step * self.step_length();
        self.attempt(|settings| {
            settings["duration"] = Span(end).to_string().into();
            retime(settings, |at| (at <= end).then_some(at));
        })
    }

    pub(super) fn end_at_failure(&mut self) {
        if let Some(first) = self.record.checks.first().and_then(|check| check.first_step) {
            self.end_at(first.max(0) as u64);
        }
    }

    fn shorten(&mut self) {
        self.end_at_failure();
        self.bisect(0, span(&self.best["duration"]) / self.step_length(), Self::end_at);
    }

    fn smooth_paths(&mut self) {
        let settings = self.best.clone();
        let Ok(stage) = self.trial.stage(&settings, Value::Null) else { return };
        let market = Market::new(stage.market.plan.clone(), stage.scenario(), self.seed);
        let paths = Paths::of(market, stage.scenario(), &self.record);
        let fails = &mut |candidate: Value| candidate == self.best || self.attempt(|best| *best = candidate);
        Smoother::start(&settings, stage.scenario().step, paths, fails).map(Smoother::finish);
    }

    fn remove_entries(&mut self) {
        let is_entry = |keys: &[&str]| {
            matches!(keys, ["agents" | "market" | "contracts" | "tokens", _])
                || keys.last().is_some_and(|key| OPTIONAL.contains(key) && keys.len() <= 4)
        };
        self.attempt_each(&self.places(is_entry), |settings, pointer| remove(settings, pointer));
    }

    /// The first loans of a crowd stay as they are when there are fewer.
    fn thin_borrowers(&mut self) {
        self.attempt(|settings| remove(settings, "/keeper_delay"));
        self.attempt(|settings| {
            remove(settings, "/keeper_delay");
            remove(settings, "/borrowers");
        });
        let Ok(borrowers) = from_value::<Borrowers>(&self.best["borrowers"]) else { return };
        self.bisect(1, u64::from(borrowers.count), |shrinker, count| {
            shrinker.attempt(|settings| settings["borrowers"]["count"] = count.into())
        });
    }

    /// Halves first, then quarters, and so on down to single entries.
    fn remove_calls_and_events(&mut self) {
        for pointer in self.places(|keys| matches!(keys, ["agents", _, "plan" | "setup"] | ["events"])) {
            let length = |shrinker: &Self| {
                shrinker.best.pointer(&pointer).and_then(Value::as_array).map_or(0, Vec::len)
            };
            let mut size = length(self).next_power_of_two();
            while size > 0 {
                let ends: Vec<usize> = (1..=length(self)).rev().step_by(size).collect();
                self.attempt_each(&ends, |settings, end| {
                    if let Some(Value::Array(list)) = settings.pointer_mut(&pointer) {
                        list.drain(end.saturating_sub(size)..*end);
                    }
                });
                size /= 2;
            }
            if length(self) == 0 {
                self.attempt(|settings| remove(settings, &pointer));
            }
        }
    }

    /// Brings what happens forward, past steps at which nothing does.
    fn close_gaps(&mut self) {
        let length = self.step_length();
        let places = self.places(|keys| matches!(keys, ["events", _, "at"] | ["agents", _, "plan", _, "at"]));
        let mut times: Vec<u64> =
            places.iter().filter_map(|pointer| self.best.pointer(pointer)).map(span).chain([0]).collect();
        times.sort_unstable();
        times.dedup();
        for [before, time] in times.array_windows().rev().copied() {
            for gap in
                [time - before, (time - before).saturating_sub(length)].into_iter().filter(|gap| *gap > 0)
            {
                let closed = self.attempt(|settings| {
                    retime(settings, |at| Some(if at >= time { at - gap } else { at }));
                    settings["duration"] =
                        Span(span(&settings["duration"]).saturating_sub(gap / length * length))
                            .to_string()
                            .into();
                });
                if closed {
                    break;
                }
            }
        }
    }

    fn reduce_numbers(&mut self) {
        let optional =
            self.places(|keys| keys.len() > 4 && keys.last().is_some_and(|key| OPTIONAL.contains(key)));
        self.attempt_each(&optional, |settings, pointer| remove(settings, pointer));
        let is_amount = |keys: &[&str]| match keys {
            [.., "change" | "share" | "value"] | [.., "args", "args", _] => true,
            [.., key] => key.ends_with("amount"),
            [] => false,
        };
        for pointer in self.places(is_amount) {
            let Some(written) = self
                .best
                .pointer(&pointer)
                .map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
            else {
                continue;
            };
            if let Ok(share) = written.parse::<Percent>() {
                let sign = if share < Percent::ZERO { "-" } else { "" };
                let most = (share.fraction().abs() * 100.0 - 1e-9).ceil() as u64;
                self.bisect(1, most, |shrinker, percent| {
                    shrinker.replace(&pointer, format!("{sign}{percent}%"))
                });
            } else if let Ok(amount) = written.parse::<Decimal>().map(Decimal::to_f64) {
                let rounder: Vec<_> = round_numbers(amount).collect();
                self.bisect(0, rounder.len() as u64, |shrinker, index| {
                    shrinker.replace(&pointer, rounder[index as usize].clone())
                });
            }
        }
    }
}

/// The numbers of two digits or fewer that are below `amount`, rising. They start at 1, or at a hundredth of a smaller amount.
fn round_numbers(amount: f64) -> impl Iterator<Item = String> {
    let lowest = if amount >= 1.0 { 0 } else { libm::log10(amount.max(1e-16)).floor() as i32 - 1 };
    let all = (lowest..70).flat_map(|power| (10..100).map(move |digits| format!("{digits}e{}", power - 1)));
    let numbers = all
        .filter_map(|text| text.parse::<Decimal>().ok())
        .take_while(move |number| number.to_f64() < amount);
    numbers.map(|number| number.to_string())
}
