//! Each agent's account: its key's own, a smart account that is made for it, or one that the world has.

use std::sync::Arc;

use alloy_primitives::{Address, Bytes, U256};
use alloy_sol_types::{SolCall, sol};
use gauntlet_chain::{Chain, ChainError, Signer, View, if_stored};
use gauntlet_defi::abi;
use gauntlet_gate::smart::{
    Custody, EntryPoint, SAFE_FACTORY, SAFE_FALLBACK_HANDLER, SAFE_SINGLETON, SIMPLE_7702_ACCOUNT,
    delegate_of, delegation_to,
};
use gauntlet_gate::{AgentAddresses, SetupFailure};
use gauntlet_model::Problem;
use gauntlet_model::record::Name;
use gauntlet_scenarios::{AccountKind, AgentSpec, Blocks, Mind, Scenario};

sol! {
    function createAccount(address owner, uint256 salt) returns (address);
    function entryPoint() returns (address);
    function owner() returns (address);
    function addOwnerAddress(address owner);
    function isOwnerAddress(address owner) returns (bool);

    function createProxyWithNonce(address singleton, bytes initializer, uint256 salt) returns (address);
    function setup(
        address[] owners, uint256 threshold, address to, bytes data, address fallbackHandler, address paymentToken,
        uint256 payment, address paymentReceiver
    );
    function getThreshold() returns (uint256);
    function isOwner(address owner) returns (bool);
    function addOwnerWithThreshold(address owner, uint256 threshold);
}

/// Makes the smart accounts, and gives each agent's name and address.
pub(super) fn open_all(
    chain: &mut dyn Chain,
    scenario: &Scenario,
) -> Result<Arc<[(Name, Address)]>, SetupFailure> {
    let mut addresses: Vec<(Name, Address)> = Vec::new();
    for (name, spec) in &scenario.agents {
        let address = open(chain, name, spec, scenario).map_err(|failure| failure.at(name).at("agents"))?;
        if let Some((other, _)) = addresses.iter().find(|(_, taken)| *taken == address) {
            let problem = Problem::new(format!("`{other}` has this account too"));
            return Err(problem.at("address").at(name).at("agents").into());
        }
        addresses.push((name.as_str().into(), address));
    }
    Ok(addresses.into())
}

fn open(
    chain: &mut dyn Chain,
    name: &str,
    spec: &AgentSpec,
    scenario: &Scenario,
) -> Result<Address, SetupFailure> {
    let (key, kind) = (Signer::named(name).address(), spec.account()?);
    if let Some(address) = spec.address {
        let is_bot = matches!(spec.mind(), Mind::Command(_)) && scenario.blocks == Blocks::Transaction;
        let is_as_said = match kind {
            Some(AccountKind::Delegated) => delegate_of(chain, address)?.is_some(),
            Some(kind) => take_over(chain, address, key)?
                .is_some_and(|custody| (custody == Custody::Safe) == (kind == AccountKind::Safe)),
            None if is_bot => take_over(chain, address, key).map(|_| true)?,
            None => true,
        };
        let unknown = || {
            Problem::new(format!("{address} is no smart account of this kind, that Gauntlet knows"))
                .help("without `account`, tools act as it all the same")
        };
        return if is_as_said { Ok(address) } else { Err(unknown().at("account").into()) };
    }
    if chain.has_code(key)? {
        // Anyone can work out an agent's key, and so delegate its account on the real chain.
        let problem = Problem::new(format!("its account, {key}, has code in this world"));
        return Err(problem.help("rename the agent").into());
    }
    match kind {
        None => Ok(key),
        Some(AccountKind::Delegated) => {
            require_code(chain, SIMPLE_7702_ACCOUNT)?;
            Ok(chain.set_code(key, delegation_to(SIMPLE_7702_ACCOUNT)).map(|()| key)?)
        }
        Some(AccountKind::Abstracted(version)) => {
            let on = EntryPoint::ALL.into_iter().find(|known| known.version == version);
            let on = on.ok_or_else(|| Problem::new(format!("there is no EntryPoint {version}")))?;
            create(chain, on.sender_creator, on.factory, &createAccountCall { owner: key, salt: U256::ZERO })
        }
        Some(_) => {
            let setup = setupCall {
                owners: vec![key],
                threshold: U256::ONE,
                to: Address::ZERO,
                data: Bytes::new(),
                fallbackHandler: SAFE_FALLBACK_HANDLER,
                paymentToken: Address::ZERO,
                payment: U256::ZERO,
                paymentReceiver: Address::ZERO,
            };
            let initializer = setup.abi_encode().into();
            let creation =
                createProxyWithNonceCall { singleton: SAFE_SINGLETON, initializer, salt: U256::ZERO };
            create(chain, abi::READER, SAFE_FACTORY, &creation)
        }
    }
}

fn require_code(chain: &mut dyn Chain, contract: Address) -> Result<(), SetupFailure> {
    if chain.has_code(contract)? {
        return Ok(());
    }
    let problem =
        Problem::new(format!("this kind of account needs the contract {contract}, which this world lacks"));
    Err(problem.help("the replica has it, and so has Base today").at("account").into())
}

fn create<C: SolCall<Return = Address>>(
    chain: &mut dyn Chain,
    from: Address,
    factory: Address,
    creation: &C,
) -> Result<Address, SetupFailure> {
    require_code(chain, factory)?;
    let receipt = chain.send_as(abi::call(from, factory, creation))?;
    let made = receipt.output.returned().and_then(|data| C::abi_decode_returns(data).ok());
    Ok(made.ok_or_else(|| {
        Problem::new("its account could not be made in this world").help("rename the agent")
    })?)
}

/// Makes `key` an owner of a real account, able to act alone. `None` if the account is of no kind that is known.
fn take_over(chain: &mut dyn Chain, account: Address, key: Address) -> Result<Option<Custody>, ChainError> {
    if !chain.has_code(account)? || delegate_of(chain, account)?.is_some() {
        return Ok(None);
    }
    if abi::try_view(chain, account, &getThresholdCall {})?.is_some() {
        chain.send_as(abi::call(
            account,
            account,
            &addOwnerWithThresholdCall { owner: key, threshold: U256::ONE },
        ))?;
    } else if abi::try_view(chain, account, &isOwnerAddressCall { owner: key })?.is_some() {
        chain.send_as(abi::call(account, account, &addOwnerAddressCall { owner: key }))?;
    } else if let Some(owner) = abi::try_view(chain, account, &ownerCall {})?
        && abi::try_view(chain, account, &entryPointCall {})?.is_some()
    {
        // It has one owner and no way to name another, so the address is replaced where it is stored.
        for (contract, slot) in chain.slots_read(&abi::call(key, account, &ownerCall {}))? {
            let mut word = chain.storage(contract, slot)?.to_be_bytes::<32>();
            if let Some(place) = word.windows(20).position(|bytes| contract == account && bytes == owner) {
                word[place..place + 20].copy_from_slice(key.as_slice());
                chain.set_storage(contract, slot, U256::from_be_bytes(word))?;
            }
        }
    }
    custody_of(chain, account, key)
}

/// How `key` can act for a contract, if it can.
fn custody_of(chain: &mut dyn View, account: Address, key: Address) -> Result<Option<Custody>, ChainError> {
    Ok(if !chain.has_code(account)? {
        None
    } else if abi::try_view(chain, account, &isOwnerCall { owner: key })? == Some(true) {
        Some(Custody::Safe)
    } else {
        let owns = abi::try_view(chain, account, &isOwnerAddressCall { owner: key })? == Some(true)
            || abi::try_view(chain, account, &ownerCall {})? == Some(key);
        owns.then_some(Custody::Execute)
    })
}

/// Those of the agent whose address is `main`, once [`open_all`] has run.
pub(super) fn of_agent(
    chain: &mut dyn View,
    name: &str,
    main: Address,
) -> Result<AgentAddresses, ChainError> {
    let signer = Signer::named(name);
    if main == signer.address() {
        return Ok(AgentAddresses::of_key(signer));
    }
    Ok(match if_stored(custody_of(chain, main, signer.address()))?.flatten() {
        Some(custody) => AgentAddresses::of_contract(main, signer, custody),
        None => AgentAddresses::of_key(Signer::impersonating(main)),
    })
}
