//! Searches over a function that is costly to call. Nothing here knows of chains or scenarios, so each can be held to
//! a formula many thousands of times.
//!
//! - [`flip`] finds where an answer changes along an [`Axis`].
//! - [`rare`] estimates the chance of a rare failure.
//! - [`race`] finds the best setting, and judges it on seeds that it has not met.
//!
//! Each asks for many calls at a time, and what it asks does not depend on how many cores answer.

mod axis;
pub mod flip;
pub mod race;
pub mod rare;

pub use axis::{Axis, Unit};
