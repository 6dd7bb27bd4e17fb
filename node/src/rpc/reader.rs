//! Finding the block that a client means, and the state there.

use std::sync::Arc;

use alloy_primitives::{B256, U64};
use gauntlet_chain::archive::Archive;
use gauntlet_chain::{EarlierWorld, Embedded};
use gauntlet_defi::Catalog;
use serde_json::{Value, json};

use super::{Failure, Heads, RpcError, refused};

/// An episode's chain, as one client sees it.
pub(crate) struct Reader<'a> {
    pub archive: &'a mut Archive,
    pub heads: &'a mut Heads,
    pub catalog: Arc<Catalog>,
}

/// A block, as a request names it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tag {
    Latest,
    Number(u64),
    Hash(B256),
}

impl Tag {
    pub fn parse(written: &Value) -> Result<Self, RpcError> {
        let written = written.get("blockNumber").or(written.get("blockHash")).unwrap_or(written);
        let tag = match written.as_str() {
            None if written.is_null() => Some(Self::Latest),
            None => written.as_u64().map(Self::Number),
            Some("latest" | "pending" | "safe" | "finalized") => Some(Self::Latest),
            Some("earliest") => Some(Self::Number(0)),
            Some(text) => text
                .parse()
                .map(Self::Hash)
                .or(text.parse().map(|number: U64| Self::Number(number.to())))
                .ok(),
        };
        tag.ok_or_else(|| RpcError::new(RpcError::BAD_PARAMS, format!("{written} names no block")))
    }
}

impl Reader<'_> {
    /// The newest block that this client is told of.
    pub fn head(&self) -> u64 {
        self.heads.visible(self.archive)
    }

    pub fn ask_for_head(&mut self) -> u64 {
        self.heads.ask(self.archive)
    }

    pub(super) fn newest(&self) -> u64 {
        self.archive.head().header.number
    }

    /// `None` for a hash that is of no block so far.
    pub(super) fn number(&self, tag: Tag) -> Result<Option<u64>, Failure> {
        Ok(match tag {
            Tag::Latest => Some(self.head()),
            Tag::Number(number) => Some(number),
            Tag::Hash(hash) => {
                let is_still_so =
                    |number: &u64| self.archive.block(*number).is_some_and(|block| block.hash == hash);
                match self
                    .heads
                    .shown
                    .get(&hash)
                    .copied()
                    .filter(is_still_so)
                    .or(self.archive.number_of(hash))
                {
                    Some(number) => Some(number),
                    None => self.earlier_by_hash("eth_getBlockByHash", json!([hash, false]), "number")?.1,
                }
            }
        })
    }

    /// Whether the provider has this block, and the episode has not.
    pub(super) fn is_before_fork(&self, number: u64) -> bool {
        let world = self.archive.world();
        number < world.head().block.number && world.prequel().is_some()
    }

    /// The provider's answer, or null on a world that has none.
    pub(super) fn ask_provider(&self, method: &'static str, params: Value) -> Result<Value, Failure> {
        let Some(prequel) = self.archive.world().prequel() else { return Ok(Value::Null) };
        Ok(prequel.ask(&[(method, params)])?.pop().unwrap_or_default())
    }

    /// What the provider knows by a hash, with its block's number, which is under `key`. The provider knows the future
    /// too, and that is withheld.
    pub(super) fn earlier_by_hash(
        &self,
        method: &'static str,
        params: Value,
        key: &str,
    ) -> Result<(Value, Option<u64>), Failure> {
        let found = self.ask_provider(method, params)?;
        let number = serde_json::from_value::<U64>(found[key].clone()).ok().map(|number| number.to());
        let number = number.filter(|number| *number <= self.archive.world().head().block.number);
        Ok((if number.is_some() { found } else { Value::Null }, number))
    }

    /// A chain to try things on. The latest always has the client's own writes.
    pub fn state_at(&mut self, written: &Value) -> Result<Embedded, Failure> {
        let (tag, newest, first) = (Tag::parse(written)?, self.newest(), self.archive.first());
        if tag == Tag::Latest {
            return Ok(self.archive.chain_after(newest)?);
        }
        let number = self.number(tag)?.filter(|number| *number <= newest);
        let number =
            number.ok_or_else(|| refused(format!("header not found: the newest block is {newest}")))?;
        self.heads.note_read_at(number, self.archive);
        if number >= first {
            Ok(self.archive.chain_after(number)?)
        } else if self.is_before_fork(number) {
            Ok(Embedded::new(Arc::new(EarlierWorld::new(self.archive.world().clone(), number)?)))
        } else {
            Err(refused(format!(
                "there is no state for block {number}: this world's begins at {first}, and only a fork has earlier"
            )))
        }
    }
}
