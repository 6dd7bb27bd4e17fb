//! The replica and the adapters, on published bytecode.
#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

mod funding;
mod market;
mod own_code;
mod reference;
mod replica;

use std::sync::{Arc, LazyLock};

use alloy_primitives::{Address, Bytes};
use gauntlet_chain::{Call, Chain, Embedded, FixedWorld, View};
use gauntlet_protocols::Token;

const USER: Address = Address::repeat_byte(0xa1);

fn replica() -> Embedded {
    static WORLD: LazyLock<Arc<FixedWorld>> = LazyLock::new(|| {
        Arc::new(gauntlet_protocols::replica::load(&gauntlet_testkit::cache_dir()).unwrap())
    });
    Embedded::new(WORLD.clone())
}

fn token(chain: &mut Embedded, address: Address) -> Token {
    Token::read(chain, address).unwrap().unwrap()
}

/// Deploys one of the contracts in `Fixtures.sol`.
fn deploy(chain: &mut Embedded, contract: &str) -> Address {
    let artifact = gauntlet_testkit::compile(include_str!("Fixtures.sol"), contract);
    let data: Bytes = artifact["bytecode"].as_str().unwrap().parse().unwrap();
    let address = USER.create(chain.account(USER).unwrap().nonce);
    assert!(
        chain.send_as(Call { from: USER, to: None, value: Default::default(), data }).unwrap().succeeded()
    );
    address
}
