//! All that it takes to add a protocol. `examples/exchange` is a whole one.
//!
//! Write an [`Adapter`], which finds a [`Protocol`] in a world. Put it in a [`Plugin`] with its tools, and give that
//! to [`Gauntlet::with_protocol`](crate::Gauntlet::with_protocol). `docs/rust-api.md` has what each part
//! gets it.

pub use gauntlet_agents::builtins::{Builtin, Strategy};
pub use gauntlet_defi::oracle::{Feed, PricedToken, RateGrowth, Takeover, feed};
pub use gauntlet_defi::{
    Adapter, Adapters, Arbitrage, Authority, CatalogRequest, Choices, FeeBook, Flow, FlowKind, Gift, KEEPER,
    Ledger, Lender, Liquidation, LoanAction, LoanMarket, MARKET, Mentions, Move, Pool, PoolId, PoolSwap,
    Power, Powers, Protocol, Sale, Seizure, SqrtPrice, Stake, Traffic, Withdrawal, WriteOff, abi, funding,
    raw_amount, signed, token,
};
pub use gauntlet_gate::{
    Arguments, Ending, EventKind, Hazard, ProtocolEvent, ReadContext, ReadTool, Refusal, SetupFailure,
    Wallet, WriteTool,
};
pub use gauntlet_protocols::Plugin;
