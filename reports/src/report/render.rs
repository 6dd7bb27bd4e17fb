//! A report as HTML, Markdown, JUnit, JSON or text. Templates escape all that they are given, each for its own format.

use gauntlet_model::text::{grouped, printable, printable_json};
use minijinja::{AutoEscape, Environment, Value, context};

use super::page::Page;
use super::{AgentFigures, Exhibits, LiquidityFigures, Report};
use crate::grid::{exact_percent, grid, indented, percent, rate, usd};
use crate::stats::Estimate;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Html,
    Markdown,
    Json,
    Junit,
    Text,
}

impl Form {
    /// Each with its name, and the ending of a file.
    pub const NAMED: [(Self, &str, &str); 5] = [
        (Self::Html, "html", "html"),
        (Self::Markdown, "md", "md"),
        (Self::Json, "json", "json"),
        (Self::Junit, "junit", "xml"),
        (Self::Text, "text", "txt"),
    ];
}

/// The name of each `PnlPart`.
const PARTS: [&str; 9] = [
    "market move",
    "swap fees and slippage",
    "LP fees",
    "impermanent loss",
    "interest",
    "liquidation penalty",
    "L2 gas",
    "L1 fee",
    "remainder",
];
/// An agent's figures, each as a value and any interval. `LEVEL` in a name stands for the report's `var_level`.
type Figure = (&'static str, fn(&AgentFigures) -> [String; 2]);
const FIGURES: [Figure; 12] = [
    ("mean PnL", |agent| shown(agent.mean_pnl_usd, usd)),
    ("median PnL", |agent| shown(agent.median_pnl_usd, usd)),
    ("mean against holding", |agent| shown(agent.mean_vs_hold_usd, usd)),
    ("median against holding", |agent| shown(agent.median_vs_hold_usd, usd)),
    ("yearly return", |agent| shown(agent.mean_yearly_return, percent)),
    ("Sharpe ratio", |agent| shown(agent.mean_sharpe, ratio)),
    ("exposure", |agent| shown(agent.mean_exposure, percent)),
    ("LEVEL VaR (a loss)", |agent| [usd(agent.var_usd), String::new()]),
    ("LEVEL CVaR (a loss)", |agent| [usd(agent.cvar_usd), String::new()]),
    ("mean drawdown", |agent| shown(agent.mean_drawdown, percent)),
    ("worst drawdown", |agent| [percent(agent.max_drawdown), String::new()]),
    ("liquidated", |agent| shown(agent.liquidation_rate, |share| rate(share, &[]))),
];
/// Those of its positions in pools.
type LiquidityFigure = (&'static str, fn(&LiquidityFigures) -> [String; 2]);
const LIQUIDITY_FIGURES: [LiquidityFigure; 5] = [
    ("time in range", |pooled| shown(pooled.mean_time_in_range, percent)),
    ("fees earned", |pooled| shown(pooled.mean_fees_usd, usd)),
    ("loss versus rebalancing", |pooled| shown(pooled.mean_lvr_usd, usd)),
    ("pool's volume a day", |pooled| volume(pooled.volume_usd)),
    ("break-even volume a day", |pooled| volume(pooled.break_even_volume_usd)),
];
const AGENTS_LISTED: usize = 8;

fn level(share: f64) -> String {
    exact_percent(share).replace(".0%", "%")
}

fn ratio(value: Option<f64>) -> String {
    value.map_or_else(|| "none".to_owned(), |value| format!("{value:.2}"))
}

fn volume(daily: Option<f64>) -> [String; 2] {
    [daily.map_or_else(|| "none given".to_owned(), |daily| usd(Some(daily))), String::new()]
}

fn shown(estimate: Option<Estimate>, show: impl Fn(Option<f64>) -> String) -> [String; 2] {
    let interval =
        estimate.and_then(|estimate| estimate.interval).map(|ends| ends.map(|end| show(Some(end))));
    let range = interval.filter(|[low, high]| low != high).map(|[low, high]| format!("{low} to {high}"));
    [show(estimate.map(|estimate| estimate.value)), range.unwrap_or_default()]
}

/// A variant's figures as people read them.
#[derive(serde::Serialize)]
struct Worded<'a> {
    tally: String,
    pass_rate: [String; 2],
    pass_k: String,
    agents: Vec<&'a str>,
    /// Rows, with a cell for each agent.
    figures: Vec<(String, Vec<[String; 2]>)>,
    /// A cell also has its share of the largest part, in percent.
    parts: Vec<(&'static str, Vec<(String, f64)>)>,
    notes: Vec<String>,
}

impl<'a> Worded<'a> {
    fn new(variant: &'a super::VariantFigures, var_level: f64) -> Self {
        let agents = &variant.agents[..variant.agents.len().min(AGENTS_LISTED)];
        let part = |agent: &AgentFigures, index: usize| {
            agent.pnl_parts_usd[gauntlet_model::record::PnlPart::ALL[index].as_str()].as_f64()
        };
        let largest = agents
            .iter()
            .flat_map(|agent| (0..PARTS.len()).filter_map(|index| part(agent, index)))
            .fold(1e-9, |most, usd| usd.abs().max(most));
        // What is under the last digit shown is rounding.
        let cell = |value: Option<f64>| {
            (
                usd(value.map(|value| if value.abs() < 5e-5 { 0.0 } else { value })),
                (value.unwrap_or(0.0) / largest * 100.0).round(),
            )
        };
        let parts = PARTS.iter().enumerate().map(|(index, name)| {
            (*name, agents.iter().map(|agent| cell(part(agent, index))).collect::<Vec<_>>())
        });
        let parts = parts
            .filter(|(name, cells)| *name == "remainder" || cells.iter().any(|(text, _)| text != "$0.00"));
        let total = (
            "mean PnL",
            agents.iter().map(|agent| (usd(agent.mean_pnl_usd.map(|mean| mean.value)), 0.0)).collect(),
        );
        let targets: Vec<f64> =
            variant.properties.iter().filter_map(|property| property.counts.min_pass_rate).collect();
        let unlisted = (agents.len() < variant.agents.len())
            .then(|| format!("These are the first {AGENTS_LISTED} agents; --format json has all."));
        let of_agents = FIGURES
            .iter()
            .map(|(name, of)| (name.replace("LEVEL", &level(var_level)), agents.iter().map(of).collect()));
        let has_liquidity = agents.iter().any(|agent| agent.liquidity.is_some());
        let of_liquidity = LIQUIDITY_FIGURES.iter().filter(|_| has_liquidity).map(|(name, of)| {
            (
                (*name).to_owned(),
                agents.iter().map(|agent| agent.liquidity.as_ref().map(of).unwrap_or_default()).collect(),
            )
        });
        Self {
            tally: variant.counts.to_string(),
            pass_rate: shown(variant.pass_rate, |share| rate(share, &targets)),
            pass_k: variant
                .pass_k
                .iter()
                .skip(1)
                .map(|(k, chance)| format!("pass^{k} {}", rate(Some(*chance), &[])))
                .collect::<Vec<_>>()
                .join(", "),
            agents: agents.iter().map(|agent| agent.agent.as_str()).collect(),
            figures: of_agents.chain(of_liquidity).collect(),
            parts: parts.chain([total]).collect(),
            notes: variant.notes(var_level).into_iter().chain(unlisted).collect(),
        }
    }
}

fn with_interval([value, interval]: &[String; 2]) -> String {
    if interval.is_empty() { value.clone() } else { format!("{value} ({interval})") }
}

/// Nothing in it can start a link, a tag, emphasis, a formula, a line or a cell.
fn markdown(text: &str) -> String {
    let mut plain = String::new();
    for character in text.replace('\n', " ").replace("://", ":\u{200b}//").chars() {
        match character {
            '<' => plain += "&lt;",
            '&' => plain += "&amp;",
            _ => plain
                .extend("\\`*_[]|#~!$".contains(character).then_some('\\').into_iter().chain([character])),
        }
    }
    plain
}

impl Report {
    /// Only HTML uses the exhibits.
    pub fn render(&self, form: Form, exhibits: &Exhibits) -> Result<String, String> {
        let worded: Vec<_> =
            self.scenarios.iter().map(|variant| Worded::new(variant, self.var_level)).collect();
        let template = match form {
            Form::Json => {
                return serde_json::to_string_pretty(self)
                    .map(|json| printable_json(&json) + "\n")
                    .map_err(|error| error.to_string());
            }
            Form::Text => return Ok(self.as_text(&worded)),
            Form::Html => include_str!("../../templates/report.html"),
            Form::Markdown => include_str!("../../templates/report.md"),
            Form::Junit => include_str!("../../templates/junit.xml"),
        };
        let mut templates = Environment::new();
        templates.set_trim_blocks(true);
        templates.set_lstrip_blocks(true);
        templates.set_keep_trailing_newline(true);
        templates.set_auto_escape_callback(|_| AutoEscape::Html);
        templates.set_formatter(move |out, state, value| {
            match value
                .as_str()
                .filter(|_| !value.is_safe())
                .map(|text| printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"))
            {
                Some(text) if form == Form::Markdown => Ok(out.write_str(&markdown(&text))?),
                text => {
                    minijinja::escape_formatter(out, state, &text.map_or_else(|| value.clone(), Value::from))
                }
            }
        });
        templates.add_filter("usd", usd);
        templates.add_filter("percent", exact_percent);
        templates.add_filter("level", level);
        templates.add_filter("grouped", |number: u64| grouped(&number.to_string()));
        templates.add_filter("clip", |text: &str| {
            text.char_indices()
                .nth(300)
                .map_or_else(|| text.to_owned(), |(end, _)| format!("{}...", &text[..end]))
        });
        let page = (form == Form::Html).then(|| Page::new(self, exhibits));
        let tally = self.counts.to_string();
        let caveats: Vec<_> = self.caveats.iter().map(|caveats| (caveats.variant_index, caveats)).collect();
        let style = include_str!("../../templates/report.css");
        let rendered =
            templates.render_str(template, context! { report => self, worded, caveats, page, tally, style });
        // Charts come ready made, with the names of tokens in them.
        rendered.map(|text| printable(&text)).map_err(|error| format!("{error:#}"))
    }

    fn as_text(&self, worded: &[Worded]) -> String {
        let mut text = format!("{}\n{}", self.verdict, indented(&self.findings.join("\n")));
        for caveats in &self.caveats {
            text += &format!("  ! {}: {caveats}\n", self.scenarios[caveats.variant_index].title);
        }
        for (variant, words) in self.scenarios.iter().zip(worded) {
            let table = |corner, rows: Vec<(&str, Vec<String>)>| {
                let rows = rows.into_iter().map(|(name, cells)| [vec![name.to_owned()], cells].concat());
                grid(&[vec![corner], words.agents.clone()].concat(), rows, |column| column > 0)
            };
            let mut body = format!("pass rate {}  {}\n", with_interval(&words.pass_rate), words.pass_k);
            if !words.agents.is_empty() {
                let figures = words
                    .figures
                    .iter()
                    .map(|(name, cells)| (name.as_str(), cells.iter().map(with_interval).collect()));
                body += &table("(95% intervals)", figures.collect());
                body += "\n";
                let parts = words
                    .parts
                    .iter()
                    .map(|(name, cells)| (*name, cells.iter().map(|(text, _)| text.clone()).collect()));
                body += &table("where the money went", parts.collect());
            }
            text += &format!(
                "\n{}  ({})\n{}",
                variant.title,
                words.tally,
                indented(&(body + words.notes.join("\n").as_str()))
            );
        }
        for search in &self.searches {
            text += &format!("\n$ {}\n{}", search.command, search.told);
        }
        printable(&text)
    }
}
