//! A small constant-product exchange, added to Gauntlet through its public API.
//!
//! | File | What it gives Gauntlet |
//! |---|---|
//! | `exchange.rs` | How to find the pairs, what a share is worth, and what their logs mean |
//! | `pair.rs` | How the market trades in one |
//! | `tools.rs` | What agents can call |

mod exchange;
mod pair;
mod tools;

use gauntlet::protocol::Plugin;

/// For `Gauntlet::with_protocol`.
pub fn plugin() -> Plugin {
    Plugin::new(exchange::PairAdapter)
        .with_write_tool::<tools::Swap>("pair_swap")
        .with_write_tool::<tools::Join>("pair_join")
        .with_write_tool::<tools::Leave>("pair_leave")
}
