//! Price files as people save them.

use gauntlet_scenarios::prices::{DateOrder, Layout, Series};
use gauntlet_scenarios::{Document, Market};
use gauntlet_testkit::{assert_has, data};

use crate::plan;

fn read(contents: impl Into<Vec<u8>>, layout: &Layout) -> Result<Vec<(i128, f64)>, String> {
    let prices = Series::parse("p.csv", contents.into(), layout).and_then(|series| series.prices());
    let in_seconds = |(time, price)| (time / 1_000_000_000, price);
    Ok(prices.map_err(|problem| problem.to_string())?.into_iter().map(in_seconds).collect())
}

/// 2024-08-05 and 2024-08-13, at midnight.
const EXPECTED: [(i128, f64); 2] = [(1_722_816_000, 2_688.5), (1_723_507_200, 987.25)];

#[test]
fn every_sites_export_loads_with_no_options() {
    let Some(folder) = data("prices") else { return };
    let files = [
        ("binance-eth-1h-2025-10", 744, 1_759_276_800, 4_142.75),
        ("binance-eth-1m-2024-08-05", 1_440, 1_722_816_000, 2_688.91),
        ("coingecko-eth-daily", 300, 1_734_739_200, 3_468.658_920_056_454),
        ("cryptodatadownload-eth-1h-2018-11", 720, 1_541_030_400, 196.95),
        ("investing-eth-daily", 199, 1_666_483_200, 1_313.64),
        ("kraken-eth-1h-2020-03", 216, 1_583_625_600, 237.36),
        ("kraken-eth-1h-2021-05", 240, 1_621_036_800, 4_081.0),
        ("kraken-usdc-1m-2023-03", 5_163, 1_678_406_400, 0.9999),
        ("yahoo-eth-daily", 971, 1_609_459_200, 737.708_374),
    ];
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), files.len());
    for (name, rows, time, price) in files {
        let read =
            read(std::fs::read(folder.join(format!("{name}.csv"))).unwrap(), &Layout::default()).unwrap();
        assert_eq!((read.len(), read[0]), (rows, (time, price)), "{name}");
    }
}

#[test]
fn every_shape_gives_the_same_rows() {
    for contents in [
        "2024-08-05,2688.5\n2024-08-13,987.25",
        "\u{feff}ETH, as of 2024-09-01\r\n\r\nDate,Close,Open\r\n2024-08-13,1,987.25\r\n,,\r\n2024-08-05,1,2688.5\r\n2024-08-05,1,2688.5\r\nSource: a site",
        "sep=;\nDatum;Eröffnung\n05.08.2024;2.688,50 €\n13.08.2024;987,25 €",
        "date\tprice\n8/5/2024\t$2,688.50\n8/13/2024\t$987.25",
        "time,price\n05/08/24, \"2 688,5\"\n13/08/24, \"987,25\"",
        "Price,Close,Open\nTicker,ETH-USD,ETH-USD\nDate,,\n2024-08-05,1,2688.5\n2024-08-13,1,987.25",
        ",Date,Time,Open Price (USD)\n0,2024-08-04,23:00:00 -01:00,2688.5\n1,2024-08-13,00:00,987.25",
        "1722816000,2600,2700,2688.5,2650,9\n1723507200,900,1000,987.25,950,9",
        "Date;Price\n45509;2688,5\n45517;987,25",
        "close_time,open_time,open\n1722819599999,1722816000000,2688.5\n1723510799999,1723507200000,987.25",
    ] {
        assert_eq!(read(contents, &Layout::default()), Ok(EXPECTED.into()), "{contents}");
        let utf16: Vec<u8> = contents.encode_utf16().flat_map(u16::to_be_bytes).collect();
        assert_eq!(read(utf16, &Layout::default()), Ok(EXPECTED.into()), "{contents}");
    }
}

#[test]
fn bytes_that_are_not_utf8_cost_no_price() {
    let files: [&[u8]; 3] = [
        // UTF-8 but for one byte.
        b"Date;Price\n2024-08-05;\xe2\x82\xac2688,50\n2024-08-13;\xe2\x82\xac987,25\n# Z\xfcrich",
        // As Windows saves it.
        b"Datum;Schluss;Er\xf6ffnung\n05.08.2024;1;2\xa0688,50 \x80\n13.08.2024;1;987,25 \x80",
        b"Date,Price\n2024-08-05,\xa32688.50\n2024-08-13,\xa3987.25",
    ];
    for contents in files {
        assert_eq!(read(contents, &Layout::default()), Ok(EXPECTED.into()), "{}", contents.escape_ascii());
    }
}

#[test]
fn every_spelling_gives_the_same_time() {
    for time in [
        "1723556730",
        "1723556730000",
        "1723556730000000",
        "1723556730000000000",
        "1,723,556,730",
        "1723556730.0",
        "1.72355673e12",
        "2024-08-13T13:45:30Z",
        "2024-08-13 13:45:30.000 UTC",
        "2024-08-13T19:15:30+05:30",
        "2024/08/13 08:45:30 -0500",
        "20240813134530",
        "20240813T134530Z",
        "Aug 13, 2024 1:45:30 PM",
        "Tue, 13 Aug 2024 13:45:30 GMT",
        "13-Aug-24 13:45:30",
        "August 13th, 2024 at 9:45:30 am EDT",
        "Tue Aug 13 2024 15:45:30 GMT+0200 (Central European Summer Time)",
    ] {
        assert_eq!(
            read(format!("\"{time}\";5"), &Layout::default()),
            Ok(vec![(1_723_556_730, 5.0)]),
            "{time}"
        );
    }
}

#[test]
fn what_is_in_doubt_is_named_with_its_line() {
    for (rows, words) in [
        ("01/02/2024;5\n01/03/2024;6", "p.csv:2: in `01/02/2024`, day and month cannot be told apart"),
        ("13/02/2024;5\n02/13/2024;6", "p.csv:3: `02/13/2024` has its day and month the other way round"),
        ("2024-01-01;5\n\n2024-01-02;", "p.csv:4: the price is missing"),
        ("2024-01-01;null\n2024-01-02;5", "p.csv:2: the price is missing"),
        ("2024-01-01;5\n2024-01-02;0", "p.csv:3: the price `0` is not positive"),
        ("2024-01-01;5\n2024-01-02;(3.50)", "not positive"),
        ("2024-01-01;5\n2024-02-30;6\n2024-03-01;6", "p.csv:3: `2024-02-30` is not a time"),
        ("2024-01-01;5\n2024-01-01;6", "p.csv:3: 2024-01-01 00:00:00 has the price 6 here, but 5 on line 2"),
        ("2024-01-01;1.234\n2024-01-02;987", "p.csv:2: `1.234` could be decimals or thousands"),
        ("2024-01-01;1.5\n2024-01-02;1,5", "p.csv:3: `1,5` has another decimal mark"),
        ("2024-01-01;1;845.00", "p.csv:2: this row has 3 cells"),
        ("", "no row has a time and a price"),
    ] {
        assert_has(&read(format!("date;price\n{rows}"), &Layout::default()).unwrap_err(), &[words]);
    }
    assert_has(
        &read("date,bid,ask\n2024-01-01,5,6", &Layout::default()).unwrap_err(),
        &["2 (bid), 3 (ask)", "`column`"],
    );
    let told = Layout {
        column: Some("ASK".into()),
        dates: Some(DateOrder::MonthFirst),
        decimal: Some(','),
        ..Layout::default()
    };
    assert_eq!(read("date;bid;ask\n08/05/2024;1;1.234", &told), Ok(vec![(EXPECTED[0].0, 1_234.0)]));
}

#[test]
fn a_path_is_scaled_and_never_shows_a_later_row() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("p.csv"), "time,open,close\n2024-01-01 00:00,1,9\n2024-01-01 01:00,2,9\n2024-01-01 02:00,3,9\n2024-01-01 03:00,8,9").unwrap();
    let load = |duration: &str, from: &str| {
        let text = format!(
            "duration = '{duration}'\nstep = '45m'\nmarket.WETH = {{ model = 'file', file = 'p.csv', from = '2024-01-01 {from}' }}"
        );
        std::fs::write(folder.path().join("s.toml"), text).unwrap();
        plan(&Document::load(&folder.path().join("s.toml")).unwrap())
    };
    let (plan, scenario) = load("3h", "01:00").unwrap();
    let mut market = Market::new(plan, &scenario, 0);
    assert_eq!(
        [0, 1, 2, 3].map(|step| market.advance(step)[0].unwrap().to_f64()),
        [100.0, 100.0, 150.0, 400.0]
    );
    assert_has(&load("4h", "01:00").err().unwrap(), &["p.csv:5", "too short", "ends at 2024-01-01 03:00:00"]);
    assert_has(&load("1h", "00:00+01:00").err().unwrap(), &["p.csv:2", "starts at"]);
}
