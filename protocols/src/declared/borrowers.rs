//! The loans of `[borrowers]` with a declared protocol, which are opened by its own tools.

use alloy_primitives::{Address, B256, U256};
use gauntlet_chain::{Call, ChainError, View};
use gauntlet_defi::token::{ETH, wrapped};
use gauntlet_defi::{LoanAction, LoanMarket, Token};
use gauntlet_model::Problem;
use gauntlet_model::record::HoldingKind;

use super::calls::Given;
use super::declaration::{Declaration, Writing};
use super::table::ProtocolTable;

/// A declared tool that takes an amount, and perhaps a token.
pub(super) struct LoanTool {
    action: LoanAction,
    writing: Writing,
    approves: bool,
}

/// How the name of the tool for an action ends, the best first.
fn endings(action: LoanAction) -> &'static [&'static str] {
    match action {
        LoanAction::Pledge => &["_supply_collateral", "_supply"],
        LoanAction::Borrow => &["_borrow"],
        LoanAction::Withdraw => &["_withdraw_collateral", "_withdraw"],
    }
}

/// A tool that is not sound is left out. That is reported where the tools are made.
pub(super) fn tools(declaration: &Declaration, table: &ProtocolTable) -> Vec<LoanTool> {
    let tool_for = |action: LoanAction| {
        let (_, tool) = endings(action)
            .iter()
            .find_map(|ending| table.tools.iter().find(|(name, _)| name.ends_with(*ending)))?;
        let writing = declaration.writing(tool.call(), tool.value.as_ref(), None).ok()?;
        Some(LoanTool { action, writing, approves: tool.approve })
    };
    [LoanAction::Pledge, LoanAction::Borrow, LoanAction::Withdraw].into_iter().filter_map(tool_for).collect()
}

fn tool(declaration: &Declaration, action: LoanAction) -> Result<&LoanTool, Problem> {
    declaration.loan_tools.iter().find(|tool| tool.action == action).ok_or_else(|| {
        let endings = endings(action).join("` or `");
        Problem::new(format!("[protocols.{}] has no tool whose name ends in `{endings}`", declaration.name))
    })
}

pub(super) fn market(
    declaration: &Declaration,
    id: Option<B256>,
    [collateral, debt]: [&Token; 2],
) -> Result<LoanMarket, Problem> {
    let name = &declaration.name;
    if id.is_some() {
        let problem = Problem::new(format!("[protocols.{name}] has no markets with ids"));
        return Err(problem.help("give `collateral` and `debt`").at("market"));
    }
    if declaration.health.is_none() {
        return Err(Problem::new(format!("[protocols.{name}] declares no `health`")).at("protocol"));
    }
    for action in [LoanAction::Pledge, LoanAction::Borrow] {
        tool(declaration, action).map_err(|problem| problem.at("protocol"))?;
    }
    // A position may be in ETH itself.
    let declared = |token: &Token, is_debt: bool| {
        let found = declaration.positions.iter().find(|position| {
            (position.kind == HoldingKind::Debt) == is_debt
                && wrapped(position.token.address) == token.address
        });
        found.map(|position| position.token.clone()).ok_or_else(|| {
            let what = if is_debt { "debt" } else { "collateral" };
            Problem::new(format!("[protocols.{name}] declares no {what} in {}", token.symbol))
        })
    };
    Ok(LoanMarket::new(name.clone(), declared(collateral, false)?, declared(debt, true)?))
}

pub(super) fn calls(
    declaration: &Declaration,
    chain: &mut dyn View,
    market: &LoanMarket,
    borrower: Address,
    action: LoanAction,
    amount: U256,
) -> Result<Result<Vec<Call>, Problem>, ChainError> {
    let tool = match tool(declaration, action) {
        Ok(tool) => tool,
        Err(problem) => return Ok(Err(problem)),
    };
    let token = if action == LoanAction::Borrow { &market.debt } else { &market.collateral };
    let given = Given::account(borrower).address("token", wrapped(token.address)).amount(amount);
    let approves = action == LoanAction::Pledge && tool.approves && token.address != ETH;
    let calls = declaration.calls(chain, &tool.writing, borrower, &given, true)?;
    Ok(calls.map(|mut calls| {
        if approves && let Some(spender) = calls.first().and_then(|call| call.to) {
            calls.insert(0, market.approval(borrower, spender, amount));
        }
        calls
    }))
}
