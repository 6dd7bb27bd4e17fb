//! What every OP Stack chain starts with, and Chainlink's feeds.

use alloy_primitives::{Address, B256, U256, address, hex, keccak256};
use alloy_sol_types::Eip712Domain;
use gauntlet_chain::fees::{L1_BLOCK, L1Parameters};
use gauntlet_chain::{BASE, Chain, View};
use gauntlet_defi::oracle::feed;

use super::packages::{OPTIMISM, PREINSTALLS};
use super::{Builder, MULTICALL3, ReplicaError, opening_prices};
use crate::chainlink::{CHAINLINK, SEQUENCER_FEED};
use crate::permit2::PERMIT2;

const GAS_PRICE_ORACLE: Address = address!("0x420000000000000000000000000000000000000F");

/// The two CREATE2 deployers, each with the name of its code among the preinstalls.
const DEPLOYERS: [(Address, &str); 2] = [
    (address!("0x4e59b44847b379578588920cA78FbF26c0B4956C"), "DeterministicDeploymentProxyCode"),
    (address!("0x13b0D85CcB8bf860b6b79AF3029fCA081AE9beF2"), "Create2DeployerCode"),
];

/// Typical values on Base, which charges no operator fee.
const FEES: L1Parameters = L1Parameters {
    base_fee: 100_000_000,
    blob_base_fee: 5_000_000,
    base_fee_scalar: 2_269,
    blob_base_fee_scalar: 1_055_762,
    operator_fee_scalar: 0,
    operator_fee_constant: 0,
};

pub(super) fn deploy(builder: &mut Builder) -> Result<(), ReplicaError> {
    builder.deploy(L1_BLOCK, &OPTIMISM, "L1Block", ())?;
    FEES.store(&mut builder.chain)?;
    builder.deploy(GAS_PRICE_ORACLE, &OPTIMISM, "GasPriceOracle", ())?;
    // Its `isEcotone` and `isFjord` flags.
    builder.chain.set_storage(GAS_PRICE_ORACLE, U256::ZERO, U256::from(0x0101))?;

    let preinstalls = builder.read(&OPTIMISM, PREINSTALLS)?;
    builder.chain.set_code(MULTICALL3, hex_constant(&preinstalls, "MultiCall3Code")?.into())?;
    // Permit2's code holds its chain id and signing domain.
    let mut permit2 = hex_constant(&preinstalls, "Permit2TemplateCode")?;
    let domain = Eip712Domain::new(Some("Permit2".into()), None, Some(U256::from(BASE)), Some(PERMIT2), None);
    for (offset, word) in [(6_945, B256::from(U256::from(BASE))), (6_983, domain.separator())] {
        let place = permit2.get_mut(offset..offset + 32);
        place
            .ok_or_else(|| ReplicaError::Build("Permit2's code is too short".into()))?
            .copy_from_slice(&word.0);
    }
    builder.chain.set_code(PERMIT2, permit2.into())?;

    if builder.version > 1 {
        put_in_front(builder, L1_BLOCK, include_str!("JovianL1Block.hex"))?;
        put_in_front(builder, GAS_PRICE_ORACLE, include_str!("JovianGasPriceOracle.hex"))?;
        for (address, constant) in DEPLOYERS {
            builder.chain.set_code(address, hex_constant(&preinstalls, constant)?.into())?;
        }
    }

    for (token, address) in CHAINLINK {
        builder
            .feed(address, opening_prices().get(token).map(|price| price.to_feed()).unwrap_or_default())?;
    }
    let a_month_ago = builder.chain.block().time - 30 * 86_400;
    feed::install(&mut builder.chain, SEQUENCER_FEED, 0)?;
    Ok(feed::publish(&mut builder.chain, SEQUENCER_FEED, U256::ZERO, a_month_ago)?)
}

/// Moves a contract's code to where `Jovian.sol` looks for it.
fn put_in_front(builder: &mut Builder, contract: Address, front: &str) -> Result<(), ReplicaError> {
    let behind = Address::from_word(keccak256([b"behind", contract.as_slice()].concat()));
    let code = builder.chain.account(contract)?.code.bytes();
    builder.chain.set_code(behind, code)?;
    builder.place_own(contract, front, &[])
}

/// The value of `constant NAME = hex"..."` in Solidity source.
fn hex_constant(source: &str, name: &str) -> Result<Vec<u8>, ReplicaError> {
    let digits =
        source.split_once(&format!("constant {name} =")).and_then(|(_, rest)| rest.split('"').nth(1));
    digits
        .and_then(|digits| hex::decode(digits).ok())
        .ok_or_else(|| ReplicaError::Build(format!("{name} is missing")))
}
