//! The product as its users meet it: the binary and the library.
#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

mod bad_input;
mod base_state;
mod branching;
mod calls;
mod commands;
mod engines;
mod forks;
mod gate;
mod gate_properties;
mod guides;
mod harness;
mod hazards;
mod lending;
mod liquidity;
mod own_things;
mod project;
mod replaying;
mod scripts;
mod shrinking;
mod steps;
mod swarm;
mod time_within;
