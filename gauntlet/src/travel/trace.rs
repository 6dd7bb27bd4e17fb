//! The calls inside a stored episode's transactions, found by running its step again.

use alloy_primitives::Address;
use gauntlet_chain::Frame;
use gauntlet_defi::{MARKET, Names};
use gauntlet_model::format_units;
use gauntlet_model::record::SETUP_STEP;
use gauntlet_reports::grid::pairs;

use super::Past;
use crate::{Engine, Error, Gauntlet};

impl Gauntlet {
    /// The decoded trace of each tool call of a step that sent anything, rolled back or not, by the call's number.
    pub fn trace(&mut self, past: &Past, step: i32) -> Result<Vec<(u32, String)>, Error> {
        let (_, mut episode) = self.reproduce(past, |template| match step {
            SETUP_STEP => Ok(Ok(template.begin(past.seed, &Engine::Embedded)?)),
            _ => past.resume(template, step as u64, &Engine::Embedded),
        })?;
        episode.trace();
        // A step that stopped part way still has calls to tell.
        let _ = episode.run_until((step + 1) as u64);
        let (traces, names) = (episode.trace(), episode.names());
        let told = traces.into_iter().filter(|(_, frames)| !frames.is_empty());
        Ok(told
            .map(|(seq, frames)| (seq, frames.iter().map(|frame| line(frame, &names)).collect()))
            .collect())
    }
}

fn line(frame: &Frame, names: &Names) -> String {
    let decoder = names.catalog().decoder();
    let (depth, text) = match frame {
        Frame::Log { depth, log } => {
            let decoded = decoder.log(log).map(|(event, args)| format!("{event} {}", pairs(&args)));
            (*depth, format!("emit {}", decoded.unwrap_or_else(|| format!("{:?}", log.topics()))))
        }
        Frame::Call { depth, call, is_delegated, gas, output } => {
            let (called, returned) = decoder.call(&call.data, output);
            let from = if *depth == 0 { format!("{:#x} calls ", call.from) } else { String::new() };
            let value = if call.value.is_zero() {
                String::new()
            } else {
                format!(" with {} ETH", format_units(call.value, 18))
            };
            let arrow = if returned.is_empty() { "" } else { " -> " };
            let kind = if *is_delegated { "delegated, " } else { "" };
            let to = call.to.unwrap_or_default();
            (*depth, format!("{from}{to:#x}.{called}{value}{arrow}{returned}  [{kind}{gas} gas]"))
        }
    };
    format!("{}{}\n", "  ".repeat(depth), with_names(&text, names))
}

/// Puts each known address's name in its place.
fn with_names(text: &str, names: &Names) -> String {
    let pieces = text.split_inclusive(|c: char| !c.is_ascii_alphanumeric()).map(|piece| {
        let word = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
        let name =
            word.strip_prefix("0x").and_then(|digits| digits.parse::<Address>().ok()).and_then(|address| {
                names.name_of(address).or((address == MARKET).then(|| "the market".to_owned()))
            });
        format!("{}{}", name.as_deref().unwrap_or(word), &piece[word.len()..])
    });
    pieces.collect()
}
