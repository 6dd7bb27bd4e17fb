//! Which column has the prices, and which a candle's low and high.

use gauntlet_model::Problem;

use super::numbers::Notation;
use super::sheet::{Line, Sheet};
use super::{Fault, Layout, Stamp, numbers, times};

type Names = &'static [&'static str];
const OPEN: Names =
    &["open", "o", "opening", "eröffnung", "eröffn", "ouverture", "ouv", "apertura", "abertura"];
const PRICE: Names = &["price", "preis", "kurs", "prix", "precio", "value", "rate", "answer"];
const CLOSE: Names = &["close", "c", "closing", "last", "closelast", "schluss", "schlusskurs"];
const LOW: Names = &["low", "l", "min", "lowest", "tief", "plusbas", "mínimo", "mínima", "minimo"];
const HIGH: Names = &["high", "h", "max", "highest", "hoch", "plushaut", "máximo", "máxima", "massimo"];
const SYMBOL: Names = &["symbol", "pair", "ticker", "token", "coin", "asset", "market", "instrument"];
const TIME_WORDS: [&str; 9] = ["time", "date", "unix", "epoch", "snapped", "day", "datum", "zeit", "fecha"];

/// In lower case, without units, ordinals or punctuation: `1. Open Price (USD)` is `open`. Accented letters go
/// too, since a file that was not saved as UTF-8 has lost them.
fn plain(name: &str) -> String {
    // A data frame with two rows of names has `('Close', 'ETH-USD')`.
    let lower =
        name.strip_prefix("('").and_then(|pair| pair.split('\'').next()).unwrap_or(name).to_lowercase();
    let words = lower
        .split(|c: char| !c.is_alphabetic() || ('\u{80}'..='\u{ff}').contains(&c))
        .filter(|word| !["usd", "usdt", "usdc", "eur", "in"].contains(word));
    let name: String = words.collect();
    let bare = name.strip_suffix("price").or(name.strip_prefix("price")).filter(|bare| !bare.is_empty());
    bare.map(str::to_owned).unwrap_or(name)
}

pub(super) fn is_time_name(name: &str) -> bool {
    TIME_WORDS.iter().any(|word| plain(name).contains(word))
}

pub(super) fn is_known(name: &str) -> bool {
    let name = plain(name);
    (name.len() < 16 && is_time_name(&name))
        || [OPEN, PRICE, CLOSE, &["high", "low", "volume"]].concat().iter().any(|known| plain(known) == name)
}

pub(super) fn has_word(name: &str, words: &[&str]) -> bool {
    words.iter().any(|word| plain(name).contains(word))
}

pub(super) fn describe(sheet: &Sheet, column: usize) -> String {
    match sheet.name(column) {
        "" => format!("column {}", column + 1),
        name => format!("`{name}`"),
    }
}

/// A column of numbers.
#[derive(Clone, Copy)]
pub(super) struct Column {
    pub index: usize,
    pub notation: Notation,
}

/// What a sheet's columns are for.
pub(super) struct Roles {
    pub price: Column,
    /// How many of the price's last digits are decimals, if it is a feed's answer with no decimal point.
    pub answer_decimals: Option<i32>,
    /// The other prices, if each row is a candle that the price lies in.
    pub candle: Option<Candle>,
    pub volumes: Vec<Column>,
    /// It tells one token's rows from another's.
    pub symbol: Option<usize>,
    /// Which end of its candle a row's time is, if anything tells.
    pub stamp: Option<Stamp>,
}

pub(super) struct Candle {
    pub open: Option<Column>,
    pub close: Option<Column>,
    /// The low and the high.
    pub range: Option<[Column; 2]>,
}

impl Roles {
    pub fn of(sheet: &Sheet, layout: &Layout) -> Result<Self, Fault> {
        let says = |words| has_word(sheet.name(sheet.time_column), words);
        let by_name =
            says(&["open", "start"]).then_some(Stamp::Start).or(says(&["clos", "end"]).then_some(Stamp::End));
        let stamp = layout.stamped.or(by_name);
        let finder = Finder { sheet, decimal: layout.decimal, stamp };
        let price = match &layout.column {
            Some(chosen) => finder.chosen(chosen)?,
            None => finder.price()?,
        };
        let name = sheet.name(price);
        if has_word(name, &["tick", "sqrt"]) && !has_word(name, &["ticker"]) {
            let help = "add a column of prices: 1.0001^tick, or (sqrtPriceX96 / 2^96)^2, times 10^(decimals of \
                        token 0 - decimals of token 1), and one over that if token 0 is the dollar";
            return Err(Fault::new(
                finder.line(),
                format!("`{name}` is in a pool's own units, and not a price"),
                help,
            ));
        }
        let price = finder.column(price)?;
        let volumes = layout.volumes.iter().map(|name| finder.column(finder.chosen(name)?));
        Ok(Self {
            price,
            answer_decimals: (plain(name) == "answer").then(|| finder.answer_decimals(price)),
            candle: finder.candle(price),
            volumes: volumes.collect::<Result<_, _>>()?,
            symbol: finder.named(SYMBOL).first().copied(),
            stamp,
        })
    }

    /// Whether the price is known only once its candle has ended.
    pub fn is_late(&self) -> bool {
        self.candle
            .as_ref()
            .is_some_and(|candle| candle.open.is_none_or(|open| open.index != self.price.index))
    }
}

struct Finder<'a> {
    sheet: &'a Sheet,
    decimal: Option<char>,
    stamp: Option<Stamp>,
}

impl Finder<'_> {
    fn line(&self) -> u64 {
        self.sheet.header.as_ref().unwrap_or(&self.sheet.rows[0]).line
    }

    fn column(&self, index: usize) -> Result<Column, Fault> {
        Ok(Column { index, notation: Notation::of(self.sheet, index, self.decimal)? })
    }

    /// All but the time's.
    fn others(&self) -> impl Iterator<Item = usize> {
        let width = self.sheet.usual_width().max(self.sheet.header.as_ref().map_or(0, Line::width));
        (0..width).filter(|column| *column != self.sheet.time_column)
    }

    fn those(&self, is_it: impl Fn(&str) -> bool) -> Vec<usize> {
        self.others().filter(|column| is_it(self.sheet.name(*column))).collect()
    }

    fn named(&self, names: Names) -> Vec<usize> {
        self.those(|name| names.iter().any(|known| plain(known) == plain(name)))
    }

    fn only(&self, columns: Vec<usize>) -> Result<usize, Fault> {
        if let [column] = columns[..] {
            return Ok(column);
        }
        let listed = columns.iter().map(|column| match self.sheet.name(*column) {
            "" => format!("{} ({})", column + 1, self.sheet.rows[0].cell(*column)),
            name => format!("{} ({name})", column + 1),
        });
        let message =
            format!("the price could be in any of the columns {}", listed.collect::<Vec<_>>().join(", "));
        Err(Fault::new(self.line(), message, "choose one with `column`"))
    }

    /// By its name, or its number counted from 1.
    fn chosen(&self, chosen: &str) -> Result<usize, Fault> {
        let found = [
            self.those(|name| name.eq_ignore_ascii_case(chosen.trim())),
            self.others().filter(|column| chosen.trim() == (column + 1).to_string()).collect(),
            self.those(|name| !plain(name).is_empty() && plain(name) == plain(chosen)),
        ];
        let in_candle = [OPEN, HIGH, LOW, CLOSE].iter().position(|names| names[0] == plain(chosen));
        let unnamed = || Vec::from_iter(in_candle.and_then(|place| Some(self.unnamed_candle()?[place])));
        let name_of = |column: usize| match self.sheet.name(column) {
            "" => (column + 1).to_string(),
            name => name.to_owned(),
        };
        let unknown = || Fault(self.line(), Problem::unknown("column", chosen, self.others().map(name_of)));
        self.only(
            found
                .into_iter()
                .chain(std::iter::once_with(unnamed))
                .find(|columns| !columns.is_empty())
                .ok_or_else(unknown)?,
        )
    }

    /// That which is known at its row's time comes first.
    fn price(&self) -> Result<usize, Fault> {
        let is_at_end = self.stamp == Some(Stamp::End);
        let order = if is_at_end { [CLOSE, PRICE, OPEN] } else { [OPEN, PRICE, CLOSE] };
        let mut by_name = order.into_iter().map(|names| self.named(names));
        if let Some(columns) = by_name.find(|columns| !columns.is_empty()) {
            return self.only(columns);
        }
        let numeric = self.numeric();
        if let Some(first) = numeric.first().filter(|_| numeric.len() >= 4) {
            self.column(*first)?;
        }
        match self.unnamed_candle() {
            Some([open, .., close]) => Ok(if is_at_end { close } else { open }),
            None if numeric.is_empty() => self.only(self.others().collect()),
            None => {
                // Before the time, whole numbers count the rows, but others may be the price.
                let is_figure = |column: &usize| {
                    self.sheet.rows[0].cell(*column).parse::<f64>().is_ok_and(|it| it.fract() != 0.0)
                };
                self.only((0..self.sheet.time_column).filter(is_figure).chain(numeric).collect())
            }
        }
    }

    /// Feeds answer with 8 decimals in dollars, and with 18 in ether. Small answers have been divided already.
    fn answer_decimals(&self, price: Column) -> i32 {
        let answers = self
            .sheet
            .rows
            .iter()
            .filter_map(|row| numbers::parse(row.cell(price.index), price.notation.mark));
        let mut answers: Vec<f64> = answers.collect();
        answers.sort_unstable_by(f64::total_cmp);
        match answers.get(answers.len() / 2) {
            Some(middle) if middle.fract() != 0.0 => 0,
            Some(1e15..) => 18,
            Some(1e6..) => 8,
            _ => 0,
        }
    }

    fn numeric(&self) -> Vec<usize> {
        let is_number = |cell: &str| {
            ['.', ','].iter().any(|mark| numbers::parse(cell, *mark).is_some())
                && !times::is_time_of_day(cell)
        };
        let has_numbers =
            |column: usize| self.sheet.rows.iter().take(20).any(|row| is_number(row.cell(column)));
        self.others().filter(|column| *column > self.sheet.time_column && has_numbers(*column)).collect()
    }

    /// The open, high, low and close, among the first four numbers after the time.
    fn unnamed_candle(&self) -> Option<[usize; 4]> {
        let [one, two, three, four, ..] = self.numeric()[..] else { return None };
        let mark = self.column(one).ok()?.notation.mark;
        // As most sites give them; as Coinbase does; as KuCoin and Bitfinex do.
        let orders = [[one, two, three, four], [three, two, one, four], [one, three, four, two]];
        let count =
            |[open, high, low, close]: [usize; 4]| self.count_within([low, high], &[open, close], mark);
        orders.into_iter().rev().max_by_key(|order| count(*order)).filter(|order| self.is_most(count(*order)))
    }

    /// How many rows have these prices between their low and their high.
    fn count_within(&self, [low, high]: [usize; 2], prices: &[usize], mark: char) -> usize {
        let fits = |row: &&Line| {
            let read = |column: usize| numbers::parse(row.cell(column), mark);
            let range = read(low).zip(read(high));
            prices
                .iter()
                .all(|price| range.zip(read(*price)).is_some_and(|((low, high), it)| low <= it && it <= high))
        };
        self.sheet.rows.iter().filter(fits).count()
    }

    /// A few bad rows are for the rows' own check to name.
    fn is_most(&self, count: usize) -> bool {
        let all = self.sheet.rows.len();
        count >= all - all.div_ceil(20).min(all / 2)
    }

    fn candle(&self, price: Column) -> Option<Candle> {
        let single = |names| self.only(self.named(names)).ok();
        let [open, high, low, close] = match [OPEN, HIGH, LOW, CLOSE].map(single) {
            [None, None, None, None] => match (self.unnamed_candle(), &self.numeric()[..]) {
                (Some(candle), _) => candle.map(Some),
                // With a volume first, nothing tells its open from its close.
                (None, [_, _, high, low, _, ..]) if self.sheet.header.is_none() => {
                    [None, Some(*high), Some(*low), None]
                }
                _ => [None; 4],
            },
            named => named,
        };
        let column = |index: Option<usize>| self.column(index?).ok();
        let name = self.sheet.name(price.index);
        let is_own =
            [open, close].contains(&Some(price.index)) || plain(name) == "price" || has_word(name, &["clos"]);
        let lies_within = low.zip(high).is_some_and(|(low, high)| {
            self.is_most(self.count_within([low, high], &[price.index], price.notation.mark))
        });
        let range = column(low).zip(column(high)).map(<[Column; 2]>::from).filter(|_| lies_within || is_own);
        // A close with nothing beside it is a plain price, unless its row is said to start at its time.
        let is_close = close == Some(price.index) || has_word(name, &["clos"]);
        let is_candle = lies_within
            || (is_own && (open.is_some() || range.is_some()))
            || (is_close && self.stamp.is_some());
        is_candle.then(|| Candle { open: column(open), close: column(close), range })
    }
}
