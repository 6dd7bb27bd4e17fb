//! Finding the block to fork. Only headers are read, so deposit transactions and unknown fields do no harm.

use alloy_primitives::{B256, U64};
use gauntlet_model::format_time;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Upstream;
use crate::state_file::Header;
use crate::{Block, ChainError, Head, WorldKind};

/// Which block to fork.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pin {
    /// The newest, looked up once.
    Latest,
    Number(u64),
    /// The last at or before this Unix time.
    Time(u64),
}

impl Upstream {
    pub(super) fn find_head(&self, pin: Pin) -> Result<Head, ChainError> {
        let chain_id = self.get::<U64>("eth_chainId", json!([]))?.to();
        let (block, hash) = match pin {
            Pin::Latest => self.latest(true)?,
            Pin::Time(time) => self.last_before(time)?,
            Pin::Number(number) => match self.header(json!(U64::from(number)))? {
                Some(header) => header,
                None => {
                    let host = self.host();
                    let newest = self.latest(false)?.0.number;
                    let message =
                        format!("block {number} does not exist at {host}, whose newest is {newest}");
                    return Err(ChainError::BadWorld(message));
                }
            },
        };
        Ok(Head { kind: WorldKind::Fork, origin: self.host().to_owned(), chain_id, block, hash })
    }

    pub(super) fn header(&self, tag: Value) -> Result<Option<(Block, B256)>, ChainError> {
        let header = self.get::<Option<Header>>("eth_getBlockByNumber", json!([tag, false]))?;
        header.map(|header| self.checked(&header, tag)).transpose()
    }

    /// Of blocks that must exist.
    pub(super) fn headers(&self, numbers: &[u64]) -> Result<Vec<(Block, B256)>, ChainError> {
        let failed = |cause: &str| {
            ChainError::Upstream(format!("could not fetch headers from {}: {cause}", self.host()))
        };
        let tags = || numbers.iter().map(|number| json!(U64::from(*number)));
        let questions: Vec<_> = tags().map(|tag| ("eth_getBlockByNumber", json!([tag, false]))).collect();
        let answers = self.ask(&questions).map_err(|trouble| failed(&trouble.cause))?;
        let read = |(answer, tag)| {
            self.checked(
                &serde_json::from_value(answer).map_err(|_| failed("one is missing or malformed"))?,
                tag,
            )
        };
        answers.into_iter().zip(tags()).map(read).collect()
    }

    fn checked(&self, header: &Header, tag: Value) -> Result<(Block, B256), ChainError> {
        let asked = serde_json::from_value::<U64>(tag).ok();
        match (header.number, header.timestamp, header.hash) {
            (Some(number), Some(_), Some(hash)) if asked.is_none_or(|asked| asked == number) => {
                Ok((header.block(), hash))
            }
            _ => Err(ChainError::Upstream(format!(
                "{} sent a header that is not the one asked for",
                self.host()
            ))),
        }
    }

    /// A node that is starting up has been seen to give 0 as its head.
    pub(super) fn latest(&self, doubt_zero: bool) -> Result<(Block, B256), ChainError> {
        for _ in 0..4 {
            match self.header(json!("latest"))? {
                Some(header) if header.0.number > 0 || !doubt_zero => return Ok(header),
                _ => std::thread::sleep(std::time::Duration::from_millis(200)),
            }
        }
        let host = self.host();
        Err(ChainError::Upstream(format!(
            "{host} gives 0 as its newest block, which Base's is not; name one with --block"
        )))
    }

    fn last_before(&self, time: u64) -> Result<(Block, B256), ChainError> {
        let out_of_range = |why: String| {
            ChainError::BadWorld(format!("{} has no block for {}: {why}", self.host(), format_time(time)))
        };
        let newest = self.latest(true)?;
        if time >= newest.0.time + 2 {
            return Err(out_of_range(format!("its newest is from {}", format_time(newest.0.time))));
        }
        // The answer is `best`, or else in `low..high`.
        let mut low = 0;
        let mut high = newest.0.number + 1;
        let mut best = None;
        let mut probe = newest.0;
        for tries in 0.. {
            if low >= high {
                break;
            }
            // Two seconds a block is exact until Denim, and a few guesses beat thirty halvings.
            let by_cadence =
                probe.number.saturating_add_signed((time as i64 - probe.time as i64).div_euclid(2));
            let guess = if tries < 8 { by_cadence.clamp(low, high - 1) } else { low + (high - low) / 2 };
            let header = self.header(json!(U64::from(guess)))?;
            probe = header.map_or(probe, |(block, _)| block);
            match header {
                Some((block, _)) if block.time > time => high = guess,
                _ => (low, best) = (guess + 1, header.or(best)),
            }
        }
        best.ok_or_else(|| out_of_range("that is before its first".to_owned()))
    }

    fn get<T: DeserializeOwned>(&self, method: &'static str, params: Value) -> Result<T, ChainError> {
        let failed =
            |cause| ChainError::Upstream(format!("the RPC at {} failed on {method}: {cause}", self.host()));
        let mut answers = self.ask(&[(method, params)]).map_err(|trouble| failed(trouble.cause))?;
        serde_json::from_value(answers.pop().unwrap_or_default())
            .map_err(|_| failed("its answer is malformed".into()))
    }
}
