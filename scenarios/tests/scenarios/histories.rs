//! Files as scenarios use them: which rows matter, and the windows and blocks that seeds are given.

use std::collections::BTreeSet;
use std::io::Write;

use gauntlet_scenarios::{Document, Market};
use gauntlet_testkit::{assert_close, assert_has};

use crate::plan;

/// WETH's and cbBTC's prices at each step, and WETH's lowest and highest between them.
#[derive(Debug, Default, PartialEq)]
struct Met {
    weth: Vec<f64>,
    btc: Vec<f64>,
    range: Option<[f64; 2]>,
}

fn met_by(seeds: u64, files: &[(&str, &[u8])], keys: &str) -> Result<Vec<Met>, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, contents) in files.iter().chain(&[("s.toml", keys.as_bytes())]) {
        std::fs::write(folder.path().join(name), contents).unwrap();
    }
    let (plan, scenario) = plan(&Document::load(&folder.path().join("s.toml")).unwrap())?;
    let of_seed = |seed| {
        let (mut market, mut met) = (Market::new(plan.clone(), &scenario, seed), Met::default());
        for step in 0..=scenario.last_step() {
            let prices = market.advance(step);
            met.weth.push(prices[0].unwrap().to_f64());
            met.btc.push(prices[2].unwrap().to_f64());
            for extreme in market.bridge().into_iter().flat_map(|bridge| bridge.extremes()) {
                let price = extreme.prices[0].unwrap().to_f64();
                met.range =
                    Some(met.range.map_or([price; 2], |[low, high]| [low.min(price), high.max(price)]));
            }
        }
        met
    };
    Ok((0..seeds).map(of_seed).collect())
}

/// Three steps of `step` through one file, which is not scaled.
fn met(contents: impl AsRef<[u8]>, step: &str, keys: &str) -> Result<Met, String> {
    let keys = format!(
        "duration = '3{step}'\nstep = '1{step}'\n{keys}\nmarket.WETH.model = 'file'\nmarket.WETH.file = 'p'\nmarket.WETH.scaled = false"
    );
    met_by(1, &[("p", contents.as_ref())], &keys).map(|mut all| all.remove(0))
}

const CANDLES: [[u64; 5]; 4] = [
    [1_722_816_000, 2_690, 2_699, 2_500, 2_531],
    [1_722_819_600, 2_530, 2_539, 2_111, 2_291],
    [1_722_823_200, 2_290, 2_777, 2_281, 2_345],
    [1_722_826_800, 2_344, 9_999, 1_000, 2_345],
];
const OPENS: [f64; 4] = [2_690.0, 2_530.0, 2_290.0, 2_344.0];

fn each(separator: &str, row: fn([u64; 5]) -> String) -> String {
    CANDLES.map(row).join(separator)
}

#[test]
fn json_and_archives_give_what_the_plain_file_does() {
    let plain = each("\n", |[t, o, h, l, c]| format!("{t},{o},{h},{l},{c}"));
    let expected = met(&plain, "h", "").unwrap();
    assert_eq!((&expected.weth[..], expected.range), (&OPENS[..], Some([2_111.0, 2_777.0])));
    let objects = |separator| {
        each(separator, |[t, o, h, l, c]| {
            format!(r#"{{"high":{h},"low":{l},"time":{t},"close":{c},"open":{o},"volumeto":5}}"#)
        })
    };
    let column = |name: &str, index: usize| format!(r#""{name}":{:?}"#, CANDLES.map(|candle| candle[index]));
    let by_time = |name: &str, index: usize| {
        format!(r#""{name}":{{{}}}"#, CANDLES.map(|it| format!(r#""{}000":{}"#, it[0], it[index])).join(","))
    };
    let texts = [
        format!("[{}]", each(",", |[t, o, h, l, c]| format!("[{t}000, {o}, {h}, {l}, {c}, 5.5]"))),
        format!(
            "\u{feff}[{}]",
            each(",\r\n", |[t, o, h, l, c]| format!(
                r#"[{t}000,"{o}.00","{h}.00","{l}.00","{c}.00","9",{t}999]"#
            ))
        ),
        format!("[{}]", each(",", |[t, o, h, l, c]| format!("[{t},{l},{h},{o},{c},5.5]"))),
        format!(
            r#"{{"error":[],"result":{{"XETHZUSD":[{}],"last":1}}}}"#,
            each(",", |[t, o, h, l, c]| format!("[{t},{o},{h},{l},{c}]"))
        ),
        format!(
            r#"{{"Response":"Success","Message":"","RateLimit":{{}},"Data":{{"TimeFrom":1,"Data":[{}]}}}}"#,
            objects(",")
        ),
        objects("\n"),
        format!(
            r#"{{"s":"ok",{},{},{},{},{}}}"#,
            column("t", 0),
            column("o", 1),
            column("h", 2),
            column("l", 3),
            column("c", 4)
        ),
        format!(
            "{{{},{},{},{}}}",
            by_time("Open", 1),
            by_time("High", 2),
            by_time("Low", 3),
            by_time("Close", 4)
        ),
        format!(
            "{{{}}}",
            each(",", |[t, o, h, l, c]| format!(
                r#""{t}000":{{"open":{o},"high":{h},"low":{l},"close":{c}}}"#
            ))
        ),
        format!("[[{}]]", each("],[", |[t, o, h, l, c]| format!("[{t},{o},{h},{l},{c}]"))),
        format!(
            "[{}]",
            each(",", |[t, o, h, l, c]| format!(
                r#"{{"T":{}999,"c":{c},"h":{h},"l":{l},"o":{o},"t":{t}000}}"#,
                t + 3_599
            ))
        ),
        format!(
            "[{}]",
            each(",", |[t, o, h, l, c]| format!(
                r#"{{"time_open":{t},"quote":{{"USD":{{"open":{o},"high":{h},"low":{l},"close":{c}}}}}}}"#
            ))
        ),
        format!(
            r#"{{"chart":{{"result":[{{{},"indicators":{{"quote":[{{{},{},{}}}]}}}}]}}}}"#,
            column("timestamp", 0),
            column("open", 1),
            column("high", 2),
            column("low", 3)
        ),
        plain,
    ];
    for text in &texts {
        let mut gz = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        gz.write_all(text.as_bytes()).unwrap();
        let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        for name in ["__MACOSX/eth/._p", "eth/p", "eth/.DS_Store"] {
            zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
            zip.write_all(if name == "eth/p" { text.as_bytes() } else { b"?" }).unwrap();
        }
        for contents in [text.clone().into_bytes(), gz.finish().unwrap(), zip.finish().unwrap().into_inner()]
        {
            assert_eq!(met(contents, "h", "").as_ref(), Ok(&expected), "{text}");
        }
    }
    let pairs = each(",", |[t, o, ..]| format!("[{t}000,{o}]"));
    let coingecko = format!(
        r#"{{"prices":[{pairs}],"market_caps":[{0}],"total_volumes":[{0}]}}"#,
        pairs.replace(",2", ",92")
    );
    assert_eq!(met(coingecko, "h", "").unwrap().weth, OPENS);
    for (contents, words) in [
        (
            &br#"{"Response":"Error","Message":"You are over your rate limit","Data":{}}"#[..],
            "over your rate limit",
        ),
        (br#"{"ETH":[[1722816000,5]],"BTC":[[1722816000,9]]}"#, "`ETH` and `BTC`"),
        (
            b"time,symbol,price\n1722816000,ETH,5\n1722816001,BTC,9\n1722819600,ETH,5",
            "mixes rows of ETH and of BTC",
        ),
        (br#"[["2690.5","0.1",1722816000.5,"b","m","",55000192]]"#, "any of the columns 1"),
        (
            b"1722816000,2690\n1722819600,2530\n1722823200,2290\n1722826800,23",
            "p:4: the file seems cut short",
        ),
        (b"[[1722816000,5],[17228", "starts as JSON"),
        (b"\x1f\x8b\x08\0\0", "cannot be unpacked"),
        (b"PAR1 and no more", "Parquet file cannot be read"),
        (b"[[1722816000,5],[1722819600,null],[1722823200,5]]", "p, row 2: the price is missing"),
    ] {
        assert_has(&met(contents, "h", "").unwrap_err(), &[words]);
    }
}

#[test]
fn a_price_is_never_known_before_its_time() {
    let candles =
        format!("time,open,high,low,close\n{}", each("\n", |[t, o, h, l, c]| format!("{t},{o},{h},{l},{c}")));
    let closes = "market.WETH.column = 'close'";
    assert_eq!(met(&candles, "h", closes).unwrap().weth, [2_531.0, 2_291.0, 2_345.0, 2_345.0]);
    let from_start = met(&candles, "h", &format!("{closes}\nmarket.WETH.from = '2024-08-05'")).unwrap();
    assert_eq!(
        (from_start.weth, from_start.range),
        (vec![2_690.0, 2_531.0, 2_291.0, 2_345.0], Some([2_111.0, 2_777.0]))
    );
    let bare = each("\n", |[t, .., c]| format!("{t},{c}"));
    for (header, keys) in [("open_time,close", ""), ("time,close", "market.WETH.stamped = 'start'")] {
        let keys = format!("{keys}\nmarket.WETH.from = '2024-08-05 01:00'");
        assert_eq!(
            met(format!("{header}\n{bare}"), "h", &keys).unwrap().weth,
            [2_531.0, 2_291.0, 2_345.0, 2_345.0]
        );
    }
    let at_end = met(candles.replace("time", "t"), "h", "market.WETH.stamped = 'end'").unwrap();
    assert_eq!(
        (at_end.weth, at_end.range),
        (vec![2_531.0, 2_291.0, 2_345.0, 2_345.0], Some([1_000.0, 9_999.0]))
    );
    // Two days, and then hours.
    let mixed = format!("{candles}\n1722643200,7,9,1,8\n1722729600,8,9,1,2690");
    let first_day = met(mixed, "h", &format!("{closes}\nmarket.WETH.from = '2024-08-04'")).unwrap();
    assert_eq!((first_day.weth, first_day.range), (vec![8.0; 4], None));
    // Three minutes into a candle, nothing of it has been met.
    assert_eq!(met(&candles, "m", "").unwrap().range, None);
}

#[test]
fn trades_rounds_and_years_first_are_read_and_ticks_are_refused() {
    let trades = met(
        "1700000000,2000.1,1\n1700003600,1950,1\n1700003600,2000.9,1\n1700007200,2003,1\n1700010800,2002,1",
        "h",
        "market.WETH.column = 2",
    );
    assert_eq!(
        trades.map(|met| (met.weth, met.range)),
        Ok((vec![2_000.1, 2_000.9, 2_003.0, 2_002.0], Some([1_950.0; 2])))
    );
    let with_ids = each("\n", |[t, o, ..]| format!("{},{o},{t}000", 1_500_000_000 + t / 3_600));
    assert_eq!(met(with_ids, "h", "market.WETH.column = 2").unwrap().weth, OPENS);
    // These answers could be taken for times in milliseconds.
    let rounds = format!(
        "roundId,answer,startedAt,updatedAt\n{}",
        each("\n", |[t, o, ..]| format!("18446744073709552516,{o}000000000,{},{t}", t - 12))
    );
    assert_eq!(met(rounds, "h", "").unwrap().weth, OPENS.map(|open| open * 10.0));
    let short_years = "Date,Price\n24-03-13,1\n24-03-14,2\n24-03-15,3\n24-03-16,4";
    assert_has(&met(short_years, "d", "").unwrap_err(), &["p:2", "year first or last", "year-first"]);
    assert_eq!(met(short_years, "d", "market.WETH.dates = 'year-first'").unwrap().weth, [1.0, 2.0, 3.0, 4.0]);
    assert_eq!(
        met("Date,Price\n13-03-24,1\n14-03-24,2\n15-03-24,3\n16-03-24,4", "d", "").unwrap().weth,
        [1.0, 2.0, 3.0, 4.0]
    );
    assert_has(
        &met("timestamp,openTick\n2024-03-01,200000", "h", "market.WETH.column = 'openTick'").unwrap_err(),
        &["not a price"],
    );
}

#[test]
fn a_bad_row_matters_only_if_it_would_be_used() {
    let file = |bad: &str, day: usize| {
        let mut rows: Vec<_> = (1..=9).map(|day| format!("2024-01-0{day},{day},{day},{day}")).collect();
        rows[day - 1] = bad.replace("DAY", &format!("2024-01-0{day}"));
        format!("date,open,low,high\n{}", rows.join("\n"))
    };
    let keys = "edition = 2\nmarket.WETH.from = '2024-01-03'";
    for (bad, words) in [
        ("DAY,0,1,1", "not positive"),
        ("DAY,null,null,null", "missing"),
        ("DAY,3", "cut short"),
        ("DAY,1,845.00,1,1", "has 5 cells"),
        ("DAY,4,4,4\nDAY,5,5,5", "but 4 on line"),
        ("2024-13-45,4,4,4", "is not a time"),
        ("DAY,4,0,4", "the low `0`"),
    ] {
        for day in [1, 2, 8, 9] {
            assert_eq!(
                met(file(bad, day), "d", keys).map(|met| met.weth),
                Ok(vec![3.0, 4.0, 5.0, 6.0]),
                "{bad} on {day}"
            );
        }
        assert_has(&met(file(bad, 4), "d", keys).unwrap_err(), &[words]);
    }
    // Between steps, it is used only for its extremes.
    let between = |edition| {
        let keys = format!(
            "edition = {edition}\nduration = '4d'\nstep = '2d'\nmarket.WETH = {{ model = 'file', file = 'p' }}"
        );
        met_by(1, &[("p", file("DAY,0,0,0", 2).as_bytes())], &keys)
    };
    assert_eq!(between(1).unwrap()[0].weth, [100.0, 300.0, 500.0]);
    assert_has(&between(2).unwrap_err(), &["p:3"]);
}

/// Forty days of candles, from the day `first` of 2024, whose opens are `factor` times 1,000 plus the square of the day.
fn days(first: u64, factor: u64) -> Vec<u8> {
    let row = |day: u64| {
        let [open, close] = [day, day + 1].map(|day| factor * (1_000 + day * day));
        format!("{},{open},{close},{},{close}\n", 1_704_067_200 + day * 86_400, open / 2)
    };
    (first..first + 40).map(row).collect::<String>().into_bytes()
}

fn two_files(seeds: u64, duration: &str, [weth, btc]: [&str; 2]) -> Result<Vec<Met>, String> {
    let keys = format!(
        "duration = '{duration}'\nstep = '1d'\nmarket.WETH = {{ file = 'w', {weth} }}\nmarket.cbBTC = {{ file = 'b', {btc} }}"
    );
    met_by(seeds, &[("w", &days(0, 1)), ("b", &days(4, 30))], &keys)
}

#[test]
fn each_seed_is_another_window_and_files_stay_aligned() {
    let windows = "model = 'file', from = '2024-01-06..2024-01-25'";
    let all = two_files(20, "5d", [&format!("{windows}, scaled = false"), "model = 'file', scaled = false"])
        .unwrap();
    let day_of = |price: f64| (price - 1_000.0).sqrt().round() as u64;
    assert_eq!(all.iter().map(|met| day_of(met.weth[0])).collect::<BTreeSet<_>>(), (5..25).collect());
    for Met { weth, btc, .. } in &all {
        assert!(weth.iter().zip(day_of(weth[0])..).all(|(price, day)| *price == (1_000 + day * day) as f64));
        assert!(weth.iter().zip(btc).all(|(weth, btc)| *btc == weth * 30.0));
    }
    let scaled = two_files(3, "5d", [windows; 2]).unwrap();
    assert_close(scaled[2].weth[5], 100.0 * all[2].weth[5] / all[2].weth[0], 1e-7);

    for (markets, duration, words) in [
        ([windows, "model = 'file', from = '2024-01-06'"], "5d", "not stay aligned in time with WETH"),
        ([windows, "model = 'bootstrap', block = '2d'"], "5d", "not stay aligned"),
        ([windows; 2], "20d", "end the range by 2024-01-21"),
        (["model = 'file', from = '2024-01-02..2024-01-09'"; 2], "5d", "b:1: the file starts at 2024-01-05"),
        (["model = 'file', from = '2024-01-09..2024-01-02'"; 2], "5d", "is not after the first"),
        (["model = 'bootstrap', block = '47h'"; 2], "5d", "a whole number of rows"),
        (["model = 'bootstrap'"; 2], "5d", "needs `block`"),
        (["model = 'bootstrap', block = '30d'"; 2], "5d", "half of the history"),
    ] {
        assert_has(&two_files(1, duration, markets).unwrap_err(), &[words]);
    }
}

#[test]
fn a_bootstrap_joins_whole_blocks_with_their_wicks_and_draws_each_day_as_often() {
    let all = two_files(500, "60d", ["model = 'bootstrap', block = '3d'"; 2]).unwrap();
    // The files share the days from 4 to 39, and each day's return tells which it is.
    let growth = |day: u64| (1_000 + (day + 1) * (day + 1)) as f64 / (1_000 + day * day) as f64;
    let mut drawn = [0.0; 39];
    for Met { weth, btc, range } in &all {
        let day_of =
            |pair: &[f64]| (4..39).find(|day| (pair[1] / pair[0] / growth(*day) - 1.0).abs() < 1e-9).unwrap();
        let days: Vec<u64> = weth.windows(2).map(day_of).collect();
        assert!(
            days.chunks(3).all(|block| block.windows(2).all(|pair| pair[1] == (pair[0] - 3) % 35 + 4)),
            "{days:?}"
        );
        assert_eq!(days, btc.windows(2).map(day_of).collect::<Vec<_>>());
        assert_close(range.unwrap()[0], 50.0, 0.06);
        days.iter().for_each(|day| drawn[*day as usize] += 1.0);
    }
    drawn[4..].iter().for_each(|times| assert_close(*times, 30_000.0 / 35.0, 120.0));
}
