//! What ends an episode early.

use gauntlet_chain::ChainError;
use gauntlet_gate::SetupFailure;
use gauntlet_model::Problem;

/// Why an episode cannot go on. A call that is denied or reverts is a [`Reply`](gauntlet_gate::Reply), not one of these.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    /// The agent's own fault.
    #[error("{0}")]
    Crashed(String),
    #[error("the episode ran out of time")]
    TimedOut,
    /// A `setup` call did not go through, so the scenario is not the one that was meant.
    #[error("{0}")]
    Setup(Problem),
    /// Not the agent's fault.
    #[error(transparent)]
    Chain(#[from] ChainError),
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::Crashed(problem.to_string())
    }
}

impl From<SetupFailure> for Stop {
    fn from(failure: SetupFailure) -> Self {
        match failure {
            SetupFailure::Input(problem) => Self::Setup(problem),
            SetupFailure::Chain(error) => Self::Chain(error),
        }
    }
}
