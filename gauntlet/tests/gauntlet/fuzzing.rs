//! The project's own parsers, on sound input that has been damaged at random. None may panic.
//!
//! `GAUNTLET_FUZZ=200` tries that many times as much.

use std::cell::Cell;

use gauntlet::{Document, Engine, Past};
use gauntlet_chain::state_file;
use gauntlet_model::{Amount, Date, Decimal, Level, LossCap, Percent, Price, Span, format_units};
use gauntlet_scenarios::prices::{Layout, Series};
use gauntlet_testkit::for_all;
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::harness::gauntlet;
use crate::old_data::fixture;

const PIECES: &[&str] = &[
    "",
    "0",
    "-",
    ".",
    ",",
    ";",
    "\t",
    "\n",
    "\r",
    "\"",
    " ",
    "_",
    "%",
    "$",
    "~",
    "e",
    "E-",
    "0x",
    ":",
    "/",
    "T",
    "Z",
    "+",
    "é",
    "\u{feff}",
    "\u{202f}",
    "٣",
    "\0",
    "y",
    "{",
    "[",
    "]",
    "null",
    "NaN",
    "1e308",
    "99999",
    "2147483648",
    "18446744073709551615",
    "170141183460469231731687303715884105728",
    "ffffffffffffffff",
    "000000000000000000000000000000000000000001",
];

pub fn cases(usual: u32) -> u32 {
    usual * std::env::var("GAUNTLET_FUZZ").map_or(1, |times| times.parse().unwrap())
}

/// Calls `parse`, which says whether it took its input. Some input must be taken, and some refused.
fn damage(usual: u32, sound: &[&str], parse: impl Fn(Vec<u8>) -> bool) {
    let (edit, taken) =
        ((any::<prop::sample::Index>(), 0..4usize, prop::sample::select(PIECES), any::<u8>()), Cell::new(0));
    for_all(cases(usual), (0..sound.len(), vec(edit, 1..4)), |(which, edits)| {
        let mut bytes = sound[which].as_bytes().to_vec();
        for (place, cut, piece, noise) in edits {
            let start = place.index(bytes.len() + 1);
            bytes.splice(
                start..bytes.len().min(start + cut),
                if noise < 240 { piece.as_bytes().to_vec() } else { vec![noise] },
            );
        }
        taken.update(|count| count + u32::from(parse(bytes)));
    });
    assert!((1..cases(usual)).contains(&taken.get()), "{taken:?}");
}

#[test]
fn amounts_and_durations() {
    let sound = [
        "1.5",
        "15_000.25",
        "~0.333",
        "1e3",
        "50%",
        "-30.5%",
        "$50",
        "all",
        "1d12h",
        "1.5 weeks",
        "2025-10-10 21:15",
    ];
    damage(20_000, &sound, |bytes| {
        let text = String::from_utf8_lossy(&bytes);
        // What is taken must mean the same once it is written out again.
        if let Ok(raw) = text.parse::<Decimal>().and_then(|number| number.to_raw(18)) {
            assert_eq!(format_units(raw, 18).parse::<Decimal>().unwrap().to_raw(18), Ok(raw));
        }
        text.parse::<Span>().into_iter().for_each(|span| assert_eq!(span.to_string().parse(), Ok(span)));
        text.parse::<Percent>()
            .into_iter()
            .for_each(|share| assert_eq!(share.to_string().parse(), Ok(share)));
        text.parse::<Price>().into_iter().for_each(|price| assert_eq!(price.to_string().parse(), Ok(price)));
        [
            text.parse::<Amount>().is_ok(),
            text.parse::<Level>().is_ok(),
            text.parse::<LossCap>().is_ok(),
            text.parse::<Date>().is_ok(),
        ]
        .contains(&true)
    });
}

#[test]
fn price_files() {
    let sound = [
        "time,open,close\n1722816000,2688.91,2700\n1722819600,2500.5,2400\n",
        "Datum;Preis\n25.08.2024 10:00;\"2.688,91\"\n26.08.2024 10:00;2.500,50\n",
        "\"Date\",\"Price\"\n\"Aug 05, 2024\",\"$2,688.91\"\n\"Aug 06, 2024\",\"$2,500.50\"\n",
        "2024-08-05T00:00:00+02:00\t1e3\n2024-08-05T01:00:00Z\t999\n",
        "date,time,price\n8/25/2024,1:00 PM,3\n8/26/2024,2:00 AM,4\n",
        "day,price\n45509.5,3\n45510,4\n",
    ];
    damage(10_000, &sound, |bytes| {
        let series = Series::parse("p.csv", bytes, &Layout::default());
        let Ok(prices) = series.and_then(|series| series.prices()) else { return false };
        assert!(
            prices.iter().all(|(time, price)| *price > 0.0 && price.is_finite() && *time >= 0),
            "{prices:?}"
        );
        assert!(!prices.is_empty() && prices.is_sorted_by(|one, next| one.0 < next.0));
        true
    });
}

#[test]
fn state_files() {
    let accounts = json!({ "0x4200000000000000000000000000000000000015": { "balance": "0x1", "nonce": 1, "code": "0xef010060", "storage": { "0x1": "0x2" } } });
    let dump = json!({ "block": { "number": "0x10", "timestamp": "0x6955b900", "basefee": 5, "gas_limit": 9 }, "accounts": accounts }).to_string();
    let genesis =
        json!({ "config": { "chainId": 8453 }, "timestamp": "0x6955b900", "alloc": accounts }).to_string();
    damage(5_000, &[&dump, &genesis, &alloy_primitives::hex::encode_prefixed(&dump)], |bytes| {
        let Ok((head, state)) = state_file::parse(&bytes) else { return false };
        assert_eq!(
            state_file::parse(state_file::dump(&head.block, &state).to_string().as_bytes())
                .unwrap()
                .1
                .fingerprint(),
            state.fingerprint()
        );
        true
    });
}

#[test]
fn scenarios() {
    let sound: Vec<_> = gauntlet_scenarios::library::SCENARIOS.iter().map(|(_, text)| *text).collect();
    damage(3_000, &sound, |bytes| {
        Document::parse("s.toml", &String::from_utf8_lossy(&bytes))
            .and_then(|document| document.variants())
            .map_err(|error| error.to_string())
            .is_ok()
    });
}

#[test]
fn exports_whose_checksum_has_been_made_to_fit() {
    let envelope: Value = serde_json::from_slice(&fixture("1/episode.gz")).unwrap();
    let mut pointers = vec![String::new()];
    for next in 0.. {
        let Some(pointer) = pointers.get(next).cloned() else { break };
        match envelope["episode"].pointer(&pointer).unwrap() {
            Value::Object(table) => pointers.extend(
                table.keys().map(|key| format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))),
            ),
            Value::Array(items) => {
                pointers.extend((0..items.len().min(3)).map(|index| format!("{pointer}/{index}")))
            }
            _ => {}
        }
    }
    let values = [
        json!(null),
        json!(0),
        json!(-1),
        json!(u64::MAX),
        json!(""),
        json!("1"),
        json!("90y"),
        json!([]),
        json!({}),
        json!([[]]),
        json!(true),
    ];
    let (gauntlet, replayed) = (std::cell::RefCell::new(gauntlet()), Cell::new(0));
    for_all(
        cases(400),
        vec((prop::sample::select(pointers), prop::sample::select(values.to_vec())), 1..3),
        |edits| {
            let mut envelope = envelope.clone();
            edits.into_iter().for_each(|(pointer, value)| {
                envelope["episode"].pointer_mut(&pointer).into_iter().for_each(|place| *place = value.clone())
            });
            envelope["checksum"] = json!(alloy_primitives::keccak256(envelope["episode"].to_string()));
            if let Ok(past) = Past::from_file(envelope.to_string().as_bytes()) {
                replayed.update(|count| {
                    count + u32::from(gauntlet.borrow_mut().replay(&past, &Engine::Embedded).is_ok())
                });
            }
        },
    );
    assert!(replayed.get() > 0);
}
