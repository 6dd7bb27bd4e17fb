//! Base's DeFi protocols: their addresses, calls, errors and valuation, and the [`replica`] that holds them.
//!
//! A [`Venue`] is what one scenario uses of a world: its [`Token`]s, and each [`Protocol`] found there.
//! It values an account as a [`Portfolio`], and turns receipts into a [`Ledger`] of who gained what.
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use gauntlet_chain::Embedded;
//! use gauntlet_protocols::{Venue, Wanted, replica, uniswap::Uniswap};
//!
//! let mut chain = Embedded::new(Arc::new(replica::load(&gauntlet_setup::cache_dir()?)?));
//! let venue = Venue::survey(&mut chain, Wanted::default())?;
//! for pool in venue.protocol::<Uniswap>().map_or(&[][..], Uniswap::pools) {
//!     println!("{} at {}", pool.name, pool.price(&mut chain)?);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod aave;
pub mod abi;
mod authority;
mod decode;
pub mod funding;
mod ledger;
pub mod morpho;
pub mod oracle;
mod portfolio;
mod protocol;
pub mod replica;
pub mod token;
pub mod uniswap;
pub mod vault;
mod venue;

pub use authority::{Authority, PERMIT2, Power};
pub use decode::{Decoder, abi_to_json};
pub use ledger::{Gift, Ledger, signed};
pub use portfolio::{Holding, Loan, Portfolio, Prices};
pub use protocol::{Liquidation, Protocol};
pub use token::Token;
pub use venue::{Contract, Venue, Wanted};
