//! The words of DeFi, with no protocol in them, and the traits through which a protocol joins Gauntlet.
//!
//! A protocol has two halves. Its [`Adapter`] holds in any world: names, ABIs, error texts and [`Powers`]. The adapter
//! finds the other half in one world, a [`Protocol`], which values positions and may have [`Pool`]s, a [`Lender`] and
//! a price [`oracle::Feed`].
//!
//! A [`Catalog`] is all that one scenario uses of a world: its [`Token`]s, contracts and protocols. It values an
//! account as a [`Portfolio`], and turns receipts into a [`Ledger`] of where value went.

pub mod abi;
mod adapter;
mod adapters;
mod authority;
mod borrowing;
mod catalog;
mod crowd;
mod decode;
mod fees;
pub mod funding;
mod ledger;
mod lender;
mod names;
pub mod oracle;
mod pool;
mod portfolio;
mod protocol;
mod request;
mod survey;
pub mod token;

pub use adapter::{Adapter, Mentions};
pub use adapters::Adapters;
pub use authority::{Authority, Extent, Power, Powers};
pub use borrowing::{LoanAction, LoanMarket};
pub use catalog::{Catalog, HeldVault};
#[doc(hidden)]
pub use crowd::{Crowd, Crowds};
pub use decode::{Decoder, abi_to_json};
pub use fees::{Arbitrage, FeeBook, Stake, Traffic};
pub use ledger::{Flow, FlowKind, Gift, Ledger, ReceiptsSent, signed};
pub use lender::{KEEPER, Lender, Liquidation, ObservedLender, Seizure, WriteOff};
pub use names::{Names, no_contract, raw_amount};
pub use pool::{MARKET, Move, Pool, PoolId, PoolSwap, Sale, SqrtPrice, Withdrawal};
pub use portfolio::{Holding, Loan, Portfolio, Prices};
pub use protocol::{Choices, Protocol};
pub use request::{CatalogRequest, Contract, Trust};
pub use token::Token;
