//! Tying `[borrowers]` to a world's lender and tokens.

use alloy_primitives::{Address, keccak256};
use gauntlet_defi::token::wrapped;
use gauntlet_defi::{Catalog, Lender, LoanMarket, Prices};
use gauntlet_model::Problem;
use gauntlet_scenarios::{Borrowers, Scenario};

/// Nobody has their keys. They are the same for every seed, so that a fork fetches their state once.
pub(super) fn addresses(scenario: &Scenario) -> Vec<Address> {
    let count = scenario.borrowers.as_ref().map_or(0, |borrowers| borrowers.count);
    (0..count).map(|index| Address::from_word(keccak256(format!("gauntlet/borrower/{index}")))).collect()
}

pub(crate) fn lender<'a>(borrowers: &Borrowers, catalog: &'a Catalog) -> Result<&'a dyn Lender, Problem> {
    let name = &borrowers.protocol;
    catalog.lenders().find(|lender| lender.name() == name.as_str()).ok_or_else(|| {
        let problem = Problem::new(format!("`{name}` lends nothing in this world"));
        problem.help("name a lender, on a world that has it").at("protocol")
    })
}

/// Where they borrow. `None` for a scenario that has none.
pub(super) fn market(
    scenario: &Scenario,
    catalog: &Catalog,
    opening: &Prices,
) -> Result<Option<LoanMarket>, Problem> {
    let Some(borrowers) = &scenario.borrowers else { return Ok(None) };
    find_market(borrowers, catalog, opening).map(Some).map_err(|problem| problem.at("borrowers"))
}

fn find_market(borrowers: &Borrowers, catalog: &Catalog, opening: &Prices) -> Result<LoanMarket, Problem> {
    let [collateral, debt] = borrowers.tokens().map(|(key, name)| {
        catalog.token(name).map(|token| token.wrapped()).map_err(|problem| problem.at(key))
    });
    let market = lender(borrowers, catalog)?.loan_market(borrowers.market_id(), [&collateral?, &debt?])?;
    if wrapped(market.collateral.address) == wrapped(market.debt.address) {
        let symbol = &market.debt.symbol;
        return Err(Problem::new(format!(
            "{symbol} is both collateral and debt, so no price moves a loan's health"
        ))
        .help("set `collateral` and `debt` to different tokens"));
    }
    for token in [&market.collateral, &market.debt] {
        if opening.get(token.address).is_none() {
            let symbol = &token.symbol;
            return Err(Problem::new(format!("{symbol} has no price in this world"))
                .help(format!("set `price` under [market.{symbol}]")));
        }
    }
    Ok(market)
}

/// With the usual keeper, a liquidator would find nothing to do and pass.
pub(super) fn warning(scenario: &Scenario) -> Option<String> {
    let is_usual = scenario.settings["keeper"].is_null() && scenario.settings["keeper_delay"].is_null();
    let text =
        "the keeper takes the loans of [borrowers] before any agent's turn; set `keeper_delay` or `keeper`";
    (scenario.borrowers.is_some()
        && is_usual
        && scenario.agents.values().any(|agent| !agent.grant.tools.is_empty()))
    .then(|| text.to_owned())
}
