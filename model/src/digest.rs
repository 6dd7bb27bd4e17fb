//! The fingerprint of an episode.

use alloy_primitives::{B256, Keccak256, U256};

/// A hash chain with a link for each step. Only integers and bytes go in, so it is the same on any machine.
#[derive(Clone, Debug)]
pub struct Digest {
    link: Keccak256,
}

impl Digest {
    /// Changes whenever the same episode would get another digest.
    pub const VERSION: u32 = 1;

    pub fn number(&mut self, number: impl Into<u128>) {
        self.link.update(number.into().to_be_bytes());
    }

    pub fn word(&mut self, word: U256) {
        self.link.update(word.to_be_bytes::<32>());
    }

    /// The length goes first, so that neighbours cannot run together.
    pub fn bytes(&mut self, bytes: impl AsRef<[u8]>) {
        self.link.update((bytes.as_ref().len() as u32).to_be_bytes());
        self.link.update(bytes);
    }

    /// Ends the step's link, and starts the next from it.
    pub fn seal(&mut self) -> B256 {
        let sealed = std::mem::take(&mut self.link).finalize();
        self.link.update(sealed);
        sealed
    }
}

impl Default for Digest {
    fn default() -> Self {
        let mut digest = Self { link: Keccak256::new() };
        digest.number(Self::VERSION);
        digest
    }
}
