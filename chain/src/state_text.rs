//! State as pairs of texts, the form in which the fork cache and the grimoire keep it.
//!
//! | Key | Value |
//! |---|---|
//! | `ADDRESS` | `BALANCE,NONCE,CODE` |
//! | `ADDRESS:SLOT` | the slot's value |
//! | `#NUMBER` | that block's hash |

use crate::{Account, Code, State};

impl State {
    /// Every account, slot and block hash, in a fixed order.
    pub fn to_entries(&self) -> Vec<(String, String)> {
        let accounts =
            self.sorted_accounts().into_iter().map(|(address, Account { balance, nonce, code })| {
                (format!("{address:#x}"), format!("{balance:#x},{nonce},{}", code.bytes()))
            });
        let slots = self.sorted_slots().into_iter();
        let slots =
            slots.map(|(address, slot, value)| (format!("{address:#x}:{slot:#x}"), format!("{value:#x}")));
        let mut hashes: Vec<_> = self.block_hashes.iter().collect();
        hashes.sort_unstable();
        let hashes = hashes.into_iter().map(|(number, hash)| (format!("#{number}"), hash.to_string()));
        accounts.chain(slots).chain(hashes).collect()
    }

    /// Takes in a pair from [`State::to_entries`], or gives `None` if it is not one.
    #[must_use]
    pub fn insert_entry(&mut self, key: &str, value: &str) -> Option<()> {
        if let Some(number) = key.strip_prefix('#') {
            self.block_hashes.insert(number.parse().ok()?, value.parse().ok()?);
        } else if let Some((address, slot)) = key.split_once(':') {
            self.slots.insert((address.parse().ok()?, slot.parse().ok()?), value.parse().ok()?);
        } else {
            let mut parts = value.splitn(3, ',');
            let (balance, nonce) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
            let code = Code::new(parts.next()?.parse().ok()?);
            self.accounts.insert(key.parse().ok()?, Account { balance, nonce, code });
        }
        Some(())
    }
}
