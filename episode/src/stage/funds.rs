//! Giving accounts their `funds`.

use alloy_primitives::Address;
use gauntlet_chain::Chain;
use gauntlet_defi::{Catalog, Names, funding};
use gauntlet_gate::{AgentAddresses, GAS_ALLOWANCE, SetupFailure};
use gauntlet_model::{Decimal, Problem};
use gauntlet_scenarios::{AgentSpec, Scenario};

pub(super) fn fund_agents(
    chain: &mut dyn Chain,
    scenario: &Scenario,
    names: &Names,
    warnings: &mut Vec<String>,
) -> Result<(), SetupFailure> {
    for ((name, main), spec) in names.agents().iter().zip(scenario.agents.values()) {
        let accounts = super::accounts::of_agent(chain, name, *main)?;
        fund(chain, spec, &accounts, names.catalog(), warnings)
            .map_err(|failure| failure.at(name).at("agents"))?;
    }
    Ok(())
}

fn fund(
    chain: &mut dyn Chain,
    spec: &AgentSpec,
    accounts: &AgentAddresses,
    catalog: &Catalog,
    warnings: &mut Vec<String>,
) -> Result<(), SetupFailure> {
    let me = accounts.main();
    let account = chain.account(me)?;
    if spec.address.is_some()
        && account.is_empty()
        && catalog.portfolio(chain, me, &Default::default())?.holdings.is_empty()
    {
        warnings.push(format!("the account {me} has nothing in this world"));
    }
    let payer = accounts.gas_payer();
    let balance = chain.account(payer)?.balance;
    chain.set_balance(payer, balance.saturating_add(GAS_ALLOWANCE))?;
    give(chain, catalog, me, spec.funds.iter())
}

/// Adds the tokens of a `funds` table to an account.
pub(super) fn give<'a>(
    chain: &mut dyn Chain,
    catalog: &Catalog,
    owner: Address,
    funds: impl Iterator<Item = (&'a String, &'a Decimal)>,
) -> Result<(), SetupFailure> {
    let mut funded = Vec::new();
    for (name, amount) in funds {
        let wrong = |message: String| Problem::new(message).at(name).at("funds");
        let token = catalog.token(name).map_err(|problem| problem.at(name).at("funds"))?;
        let symbol = &token.symbol;
        if !catalog.tokens().contains(token) {
            return Err(wrong(format!("{symbol} is the receipt for a position"))
                .help("open the position in `setup`")
                .into());
        }
        if funded.contains(&token.address) {
            return Err(wrong(format!("{symbol} is listed twice")).into());
        }
        funded.push(token.address);
        if !funding::deal(chain, token, owner, amount.to_raw(token.decimals).map_err(wrong)?)? {
            let why = "its balances are computed and not stored, or the amount is more than they can hold";
            let problem = wrong(format!("{amount} {symbol} cannot be given: {why}"));
            return Err(problem.help("buy it with a `swap` in `setup`").into());
        }
    }
    Ok(())
}
