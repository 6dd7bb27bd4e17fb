//! Why a command could not do its job.

use gauntlet_chain::ChainError;
use gauntlet_gate::SetupFailure;
use gauntlet_grimoire::GrimoireError;
use gauntlet_model::Problem;
use gauntlet_node::ClientError;
use gauntlet_protocols::replica::ReplicaError;
use gauntlet_scenarios::ScenarioError;
use gauntlet_setup::SetupError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Something is wrong at a place in a scenario file.
    #[error(transparent)]
    Scenario(#[from] ScenarioError),
    /// Something is wrong at a key of a scenario that is not in a file.
    #[error(transparent)]
    Problem(#[from] Problem),
    /// Any other mistake of the user's.
    #[error("{0}")]
    BadInput(String),
    /// The input may be fine, but Gauntlet, the machine or the upstream failed.
    #[error("{0}")]
    CouldNotRun(String),
}

impl Error {
    pub fn exit_code(&self) -> u8 {
        if matches!(self, Self::CouldNotRun(_)) { 3 } else { 2 }
    }

    /// A file that the user named cannot be read or written.
    pub(crate) fn file(path: &std::path::Path) -> impl Fn(std::io::Error) -> Self {
        move |error| Self::BadInput(format!("{}: {error}", path.display()))
    }
}

impl From<ChainError> for Error {
    fn from(error: ChainError) -> Self {
        match error {
            ChainError::BadWorld(message) => Self::BadInput(message),
            other => Self::CouldNotRun(other.to_string()),
        }
    }
}

impl From<GrimoireError> for Error {
    fn from(error: GrimoireError) -> Self {
        if error.is_bad_input() {
            Self::BadInput(error.to_string())
        } else {
            Self::CouldNotRun(error.to_string())
        }
    }
}

impl From<ReplicaError> for Error {
    fn from(error: ReplicaError) -> Self {
        Self::CouldNotRun(error.to_string())
    }
}

impl From<SetupError> for Error {
    fn from(error: SetupError) -> Self {
        Self::CouldNotRun(error.to_string())
    }
}

impl From<SetupFailure> for Error {
    fn from(failure: SetupFailure) -> Self {
        match failure {
            SetupFailure::Input(problem) => problem.into(),
            SetupFailure::Chain(error) => error.into(),
        }
    }
}

impl From<ClientError> for Error {
    fn from(error: ClientError) -> Self {
        match error {
            ClientError::BadRequest(message) => Self::BadInput(message),
            ClientError::Unreachable(message) => Self::CouldNotRun(message),
        }
    }
}
