//! The product as its users meet it: the binary and the library.
#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

mod attribution;
mod bad_input;
mod base_like;
mod base_state;
mod branching;
mod calls;
mod careless_protocols;
mod caveats;
mod dense_pools;
mod live_aave;
mod staleness;

mod commands;
mod editions;
mod engines;
mod families;
mod forks;
mod fuzzing;
mod gate;
mod gate_properties;
mod guides;
mod harness;
mod hazards;
mod judging;
mod landing;
mod layout;
mod lending;
mod liquidity;
mod model_faults;
mod model_replies;
mod mounting;
mod old_api;
mod old_data;
mod old_digests;
mod own_things;
mod programs;
mod project;
mod querying;
mod replaying;
mod reporting;
mod scripted;
mod scripts;
mod seams;
mod served;
mod sessions;
mod shipping;
mod shrinking;
mod steps;
mod surviving;
mod swarm;
mod time_within;
mod tool_flags;

const BINARY: &str = env!("CARGO_BIN_EXE_gauntlet");
