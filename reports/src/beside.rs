//! A parent episode and its branch, side by side.

use crate::VariantSummary;
use crate::grid::grid;
use crate::summary::COLUMNS;

pub fn beside(parent: &VariantSummary, branch: &VariantSummary) -> String {
    let is_one = branch.counts.episodes == 1;
    let status = |side: &VariantSummary| side.counts.to_string().replace("1 episode: 1 ", "");
    let mut rows = vec![vec!["status".to_owned(), String::new(), status(parent), status(branch)]];
    let mut properties: Vec<_> = parent.properties.iter().map(|one| &one.property).collect();
    let is_new = |name: &&String| parent.properties.iter().all(|one| one.property != **name);
    properties.extend(branch.properties.iter().map(|one| &one.property).filter(is_new));
    for name in properties {
        let verdict = |side: &VariantSummary| match side.properties.iter().find(|one| one.property == *name) {
            None => String::new(),
            Some(one) if one.unanswered > 0 => "no answer".to_owned(),
            Some(one) if one.failed == 0 => "held".to_owned(),
            Some(_) if side.counts.episodes == 1 => "failed".to_owned(),
            Some(one) => format!("failed in {} of {}", one.failed, one.failed + one.held),
        };
        rows.push(vec![name.clone(), String::new(), verdict(parent), verdict(branch)]);
    }
    for agent in if parent.agents.is_empty() { &branch.agents } else { &parent.agents } {
        let mut name = agent.agent.clone();
        for (heading, cell, quiet) in
            COLUMNS.iter().skip(1).filter(|(heading, ..)| !(is_one && *heading == "worst PnL"))
        {
            let [was, is] = [parent, branch].map(|side| {
                side.agents.iter().find(|other| other.agent == agent.agent).map(cell).unwrap_or_default()
            });
            if [&was, &is].iter().any(|text| Some(text.as_str()) != *quiet) {
                rows.push(vec![
                    std::mem::take(&mut name),
                    if is_one { heading.trim_start_matches("mean ") } else { heading }.to_owned(),
                    was,
                    is,
                ]);
            }
        }
    }
    grid(&["", "", "parent", "branch"], rows, |column| column > 1)
}
