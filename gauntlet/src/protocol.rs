//! All that it takes to add a protocol. `examples/exchange` is a whole one.
//!
//! Write an [`Adapter`], which finds a [`Protocol`] in a world. Put it in a [`Plugin`] with its tools, and give that
//! to [`Gauntlet::with_protocol`](crate::Gauntlet::with_protocol). What else it hands over decides what it gets:
//!
//! | It gives | And so it is |
//! |---|---|
//! | [`Protocol::holdings`] and [`Protocol::book`] | valued and gated |
//! | [`Pool`]s, and [`Adapter::swap_in`] | tracked, delayed, sandwiched, and in the `swaps` view |
//! | A [`Lender`] | liquidated by the keeper, and in the `liquidations` view |
//! | A [`Feed`] | priced by the scenario's market |
//! | [`Powers`] | watched for authority that an agent gives away |
//! | [`WriteTool`]s and [`ReadTool`]s | callable by every kind of agent, and fuzzed |
//! | [`ProtocolEvent`]s and [`Strategy`]s | named in `[[events]]` and `builtin` |

pub use gauntlet_agents::builtins::{Builtin, Strategy};
pub use gauntlet_defi::oracle::{Feed, PricedToken, Takeover};
pub use gauntlet_defi::{
    Adapter, Adapters, Authority, CatalogRequest, Choices, Gift, KEEPER, Ledger, Lender, Liquidation, MARKET,
    Mentions, Move, Pool, PoolId, PoolSwap, Power, Powers, Protocol, Sale, Seizure, SqrtPrice, Withdrawal,
    WriteOff, abi, funding, raw_amount, signed, token,
};
pub use gauntlet_gate::{
    Arguments, Ending, EventKind, Hazard, ProtocolEvent, ReadContext, ReadTool, Refusal, SetupFailure,
    Wallet, WriteTool,
};
pub use gauntlet_protocols::Plugin;
