//! Base without the DeFi: its rules and fees, the worlds that episodes start from, and the engines.
//!
//! A [`World`] is immutable and shared: a [`FixedWorld`] held in memory, or a [`Fork`] of an RPC endpoint.
//! A [`Chain`] is one episode's own view of a world, which it may change and roll back.
//! A revert is data, in an [`Output`]; only "could not run" is a [`ChainError`].
//!
//! ```
//! use std::sync::Arc;
//!
//! use alloy_primitives::U256;
//! use gauntlet_chain::{Call, Chain, Embedded, FixedWorld, Head, Signer, State, View};
//!
//! let world = Arc::new(FixedWorld::new(Head::offline("empty"), State::default()));
//! let mut chain = Embedded::new(world);
//! let (alice, bob) = (Signer::named("alice"), Signer::named("bob"));
//! chain.set_balance(alice.address(), U256::from(10u64.pow(18)))?;
//! let payment = Call::new(alice.address(), bob.address(), []).with_value(U256::from(7));
//! let transaction = alice.sign(&mut chain, payment)?;
//! assert_eq!(chain.send(&transaction)?.gas_used, 21_000);
//! assert_eq!(chain.account(bob.address())?.balance, U256::from(7));
//! # Ok::<(), gauntlet_chain::ChainError>(())
//! ```

pub mod anvil;
pub mod archive;
mod chain;
mod embedded;
mod error;
pub mod fees;
pub mod fork;
pub mod net;
mod prequel;
mod recording;
mod rpc;
mod rules;
mod sequel;
mod state;
pub mod state_file;
mod state_text;
mod transaction;
mod waiting;
mod world;

pub use chain::{Call, Chain, Checkpoint, Frame, Output, Receipt, View};
pub use embedded::{Departure, Embedded, Tried, remembered};
pub use error::{ChainError, if_stored};
pub use fork::Fork;
pub use prequel::{EarlierWorld, Prequel};
pub use recording::Recording;
pub use rules::{BASE, BASE_SEPOLIA, Block, Hardfork};
pub use sequel::{LogFilter, Sequel};
pub use state::{Account, Code, State, StateKey};
pub use transaction::{GAS_LIMIT, MAX_CALL_GAS, PRIORITY_FEE, Signer, Transaction};
pub use waiting::{WaitClock, Waiting};
pub use world::{FixedWorld, Head, World, WorldKind};
