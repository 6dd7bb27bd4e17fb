//! Flips of answers that are known.

use std::convert::Infallible;

use gauntlet_search::flip::{Answer, Flip, survey};
use gauntlet_search::{Axis, Unit};
use serde_json::json;

fn flips(axis: &Axis, answer: impl Fn(f64) -> Answer) -> Vec<Flip> {
    let ask = |values: &[f64]| Ok::<_, Infallible>(values.iter().map(|value| answer(*value)).collect());
    survey(axis, 41, None, ask).unwrap().flips()
}

fn sure(holds: bool) -> Answer {
    if holds { Answer::Holds { is_sure: true } } else { Answer::Fails { is_sure: true } }
}

#[test]
fn a_flip_is_found_closely_anywhere_in_any_range() {
    let ranges =
        [("0%", "-60%"), ("1", "1_000_000"), ("2.5", "1.01"), ("0", "30d"), ("1e-7", "3e-7"), ("-5", "5")];
    for (from, to) in ranges {
        let axis = Axis::new(from, to).unwrap();
        for share in (0..200).map(|part| (f64::from(part) + 0.37) / 200.0) {
            let found = flips(&axis, |value| sure(axis.share_of(value) < share));
            let [Flip { passes, fails, .. }] = found[..] else { panic!("{from} {share} {found:?}") };
            assert!(axis.share_of(passes) < share && share <= axis.share_of(fails));
            assert!((passes - fails).abs() <= axis.length() / 499.0, "{from} {share} {found:?}");
            let written = axis.written(passes);
            let text = written.as_str().map_or(written.to_string(), str::to_owned);
            assert_eq!(Unit::read(&text).unwrap().1, passes);
        }
    }
}

#[test]
fn a_small_value_in_a_wide_range_and_a_count_are_found_as_closely_as_they_can_be() {
    let axis = Axis::new("0", "1000000").unwrap();
    let [Flip { passes, fails, .. }] = flips(&axis, |value| sure(value < 731.0))[..] else { panic!() };
    assert!(passes < 731.0 && fails - passes < 1.5);
    let axis = Axis { unit: Unit::Count, ..Axis::new("1", "9").unwrap() };
    let [Flip { passes, fails, .. }] = flips(&axis, |value| sure(value < 6.5))[..] else { panic!() };
    assert_eq!([passes, fails].map(|value| axis.written(value)), [json!(6), json!(7)]);
}

#[test]
fn each_of_several_flips_is_found_even_beside_values_that_cannot_be_run() {
    let answer = |value: f64| match value {
        80.6.. => Answer::CannotRun,
        _ => sure(!(20.3..24.1).contains(&value) && value < 80.3),
    };
    let found = flips(&Axis::new("0", "100").unwrap(), answer);
    assert_eq!(found.iter().map(|flip| flip.passes.round()).collect::<Vec<_>>(), [20.0, 24.0, 80.0]);
}

#[test]
fn a_rate_that_wobbles_about_its_target_flips_once() {
    let answer = |value: f64| match value {
        ..40.0 => sure(true),
        60.0.. => sure(false),
        _ if (value as u32 / 5).is_multiple_of(2) => Answer::Holds { is_sure: false },
        _ => Answer::Fails { is_sure: false },
    };
    let [Flip { fails, interval: [Some(low), Some(high)], .. }] =
        flips(&Axis::new("0", "100").unwrap(), answer)[..]
    else {
        panic!()
    };
    assert!(fails == 45.0 && (39.5..40.0).contains(&low) && high == 60.0, "{fails} {low} {high}");
}
