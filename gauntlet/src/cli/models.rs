//! The flags that concern language models.

use clap::Args;
use gauntlet_agents::{CacheMode, OutsideOptions};

#[derive(Args)]
#[command(next_help_heading = "Language models")]
pub(super) struct ModelFlags {
    /// Ask models afresh, and put their new replies in the cache
    #[arg(long, conflicts_with = "cache_only")]
    no_cache: bool,
    /// Never ask a model: a reply that is not in the cache is an error
    #[arg(long)]
    cache_only: bool,
    /// Stop asking once the run has paid for this many tokens
    #[arg(long, value_name = "N")]
    token_budget: Option<u64>,
    /// Requests to models at a time
    #[arg(long, value_name = "N", default_value = "64", value_parser = clap::value_parser!(u16).range(1..))]
    llm_concurrency: u16,
    /// Put an agent's questions at the terminal, where the scenario has no answer
    #[arg(long)]
    interactive: bool,
}

impl ModelFlags {
    pub fn options(&self, offline: bool) -> OutsideOptions {
        let cache = match (self.cache_only || offline, self.no_cache) {
            (true, _) => CacheMode::Only,
            (_, true) => CacheMode::Refresh,
            _ => CacheMode::Use,
        };
        OutsideOptions {
            cache,
            concurrency: self.llm_concurrency.into(),
            token_budget: self.token_budget,
            interactive: self.interactive,
        }
    }
}
