//! The provider's answers about blocks before a fork's, which are cached like its state.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Fork;
use super::cache::LaterFile;
use super::trouble::Kind;
use crate::{ChainError, Prequel};

/// By their questions. An error is the provider's refusal.
pub(super) type Answers = BTreeMap<String, Result<Vec<Value>, String>>;

impl Prequel for Fork {
    fn ask(&self, questions: &[(&'static str, Value)]) -> Result<Vec<Value>, ChainError> {
        let key = serde_json::json!(questions).to_string();
        let file = || LaterFile::open(&self.later_folder, "earlier");
        let cached = {
            let mut answers = self.earlier.lock();
            if answers.is_empty() {
                file()?.read(|(key, answer)| drop(answers.insert(key, answer)))?;
            }
            answers.get(&key).cloned()
        };
        // Another provider may say yes, so a refusal is repeated only where there is nobody to ask.
        if let Some(answer) = cached.filter(|answer| answer.is_ok() || self.upstream.is_none()) {
            return answer.map_err(ChainError::BadWorld);
        }
        let method = questions.first().map_or("", |(method, _)| method);
        let upstream = self.upstream_for(&format!("the answers to {method} for blocks before the fork's"))?;
        let host = upstream.host();
        let answer = match upstream.ask(questions) {
            Ok(answers) => Ok(answers),
            Err(trouble) if trouble.is_pruned() || matches!(trouble.kind, Kind::TooWide | Kind::Refused) => {
                Err(format!("{host} refused {method} for a block before the fork's: {}", trouble.cause))
            }
            Err(trouble) => {
                return Err(ChainError::Upstream(format!(
                    "{host} did not answer {method}: {}",
                    trouble.cause
                )));
            }
        };
        file()?.append(&(&key, &answer))?;
        self.earlier.lock().insert(key, answer.clone());
        answer.map_err(ChainError::BadWorld)
    }
}
