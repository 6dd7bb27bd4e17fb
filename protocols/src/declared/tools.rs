//! The tools that a declaration names.

use std::sync::Arc;

use alloy_primitives::U256;
use gauntlet_chain::Call;
use gauntlet_defi::token::{ETH, wrapped};
use gauntlet_defi::{Names, Portfolio, Token, raw_amount};
use gauntlet_gate::{Refusal, Tool, Wallet, parse_args};
use gauntlet_model::record::HoldingKind;
use gauntlet_model::{Amount, Problem, from_value};
use serde_json::{Map, Value, json};

use super::calls::Given;
use super::declaration::{Declaration, Writing};
use super::lender;
use super::table::{ProtocolTable, ToolTable};
use crate::interned;

const RETURNS: &str =
    "token, amount (what the wallet gained or lost of it), health_factor (null with no debt)";
const LIQUIDATION_RETURNS: &str = "borrower, debt_repaid, collateral_received";
/// Rhai keeps these for itself, or Gauntlet's scripts have functions of these names.
const RESERVED: &[&str] = &[
    "address",
    "balance",
    "debt",
    "health",
    "net_worth",
    "prices",
    "random",
    "record",
    "supplied",
    "tool",
    "end_turn",
    "live",
];

pub(super) fn of(
    declaration: &Arc<Declaration>,
    names: &Names,
    table: &ProtocolTable,
) -> Result<Vec<Tool>, Problem> {
    let mut tools = Vec::new();
    for (name, written) in &table.tools {
        let tool = NamedTool::new(declaration, names, name, written)
            .map_err(|problem| problem.at(name).at("tools"))?;
        tools.push(tool.into_tool(name, written.description.as_deref()));
    }
    let name = declaration.liquidation_tool();
    if declaration.liquidation.is_some() && !table.tools.contains_key(&name) {
        tools.push(liquidation_tool(declaration.clone(), &name));
    }
    Ok(tools)
}

struct NamedTool {
    declaration: Arc<Declaration>,
    writing: Writing,
    params: Vec<&'static str>,
    token: Option<Token>,
    share_of: Option<HoldingKind>,
    approves: bool,
    /// Whether an amount leaves the wallet, so that a share can be of its balance.
    pays: bool,
}

/// A call's arguments, resolved.
struct Arguments {
    token: Option<Token>,
    amount: Option<Amount>,
    /// All but the amount.
    given: Given,
}

impl NamedTool {
    fn new(
        declaration: &Arc<Declaration>,
        names: &Names,
        name: &str,
        table: &ToolTable,
    ) -> Result<Self, Problem> {
        check_name(name)?;
        let writing = declaration.writing(table.call(), table.value.as_ref(), None)?;
        let token = table.token.as_ref().map(|token| names.token("token", token)).transpose()?.cloned();
        let mentions = |word| if let Writing::Call(call) = &writing { call.mentions(word) } else { true };
        let params: Vec<&str> = match &table.params {
            Some(params) => params
                .iter()
                .map(|param| check_name(param).map(|()| interned(param)))
                .collect::<Result<_, _>>()
                .map_err(|problem| problem.at("params"))?,
            None => {
                let takes_token = token.is_none() && (mentions("token") || mentions("amount"));
                takes_token
                    .then_some("token")
                    .into_iter()
                    .chain(mentions("amount").then_some("amount"))
                    .collect()
            }
        };
        if params.contains(&"amount") && token.is_none() && !params.contains(&"token") {
            return Err(Problem::new("an `amount` needs a `token`, as a key or among the `params`"));
        }
        if table.approve && !params.contains(&"amount") {
            return Err(Problem::new("the tool takes no `amount` to approve").at("approve"));
        }
        let share_of = table.share_of.map(HoldingKind::from);
        let tool = Self {
            declaration: declaration.clone(),
            writing,
            params,
            token,
            share_of,
            approves: table.approve,
            pays: table.approve || table.value.is_some() || table.call().script.is_some(),
        };
        if tool.params.iter().all(|param| ["token", "amount"].contains(param)) {
            let given = Given::account(names.me).address("token", ETH).amount(U256::ONE);
            declaration.writing(
                table.call(),
                table.value.as_ref(),
                matches!(tool.writing, Writing::Call(_)).then_some(&given),
            )?;
        }
        Ok(tool)
    }

    fn into_tool(self, name: &str, description: Option<&str>) -> Tool {
        let whole = self
            .share_of
            .map_or("the wallet's balance".to_owned(), |kind| format!("its {} position", kind.as_str()));
        let field = |param: &str| match param {
            "token" => {
                json!({ "description": "A symbol or an address.", "type": "string", "format": "token" })
            }
            "amount" => {
                json!({ "description": format!("Whole tokens, or a share of {whole}."), "type": "string", "format": "amount" })
            }
            _ => {
                json!({ "description": "A name, an address, or a whole number in raw units.", "type": "string" })
            }
        };
        let usual = format!("A tool of {}.", self.declaration.name);
        let schema =
            schema(description.unwrap_or(&usual), self.params.iter().map(|param| (*param, field(param))));
        let tool = Arc::new(self);
        let checker = tool.clone();
        let check = move |args: &Value, names: &Names| checker.resolve(args, names).map(drop);
        Tool::declared(interned(name), RETURNS, schema, check, move |args, wallet| tool.write(args, wallet))
    }

    fn resolve(&self, args: &Value, names: &Names) -> Result<Arguments, Problem> {
        let args = named(args, &self.params)?;
        let token = match args.get("token") {
            Some(token) => Some(names.token("token", token.as_str().unwrap_or_default())?.clone()),
            None => self.token.clone(),
        };
        let amount = args
            .get("amount")
            .map(from_value::<Amount>)
            .transpose()
            .map_err(|problem| problem.at("amount"))?;
        if matches!(amount, Some(Amount::Share(_))) && !self.pays && self.share_of.is_none() {
            return Err(Problem::new("give this in whole tokens")
                .help("a share needs the tool's `share_of`")
                .at("amount"));
        }
        let mut given = Given::account(names.me);
        if let Some(token) = &token {
            raw_amount(token, amount.unwrap_or(Amount::ALL), U256::ZERO)?;
            given = given.address("token", wrapped(token.address));
            // What is put where no position is declared would be neither valued nor liquidated.
            let positions = &self.declaration.positions;
            if args.contains_key("token")
                && positions.iter().all(|held| wrapped(held.token.address) != wrapped(token.address))
            {
                let name = &self.declaration.name;
                return Err(Problem::new(format!(
                    "[protocols.{name}] declares no position in {}",
                    token.symbol
                ))
                .at("token"));
            }
        }
        for param in self.params.iter().filter(|param| !["token", "amount"].contains(param)) {
            let value = &args[*param];
            given = given
                .with(param, if value == "self" { format!("{:#x}", names.me).into() } else { value.clone() });
        }
        Ok(Arguments { token, amount, given })
    }

    fn write(&self, args: &Value, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let declaration = &*self.declaration;
        let me = wallet.address();
        let Arguments { token, amount, mut given } = self.resolve(args, &wallet.names())?;
        let mut raw = U256::ZERO;
        if let Some((token, amount)) = token.as_ref().zip(amount) {
            let whole = match self.share_of {
                Some(kind) => {
                    declaration.held(&portfolio(declaration, wallet)?, kind, wrapped(token.address))
                }
                None => wallet.balance(token)?,
            };
            raw = raw_amount(token, amount, whole)?;
            if raw.is_zero() {
                return Err(Problem::new(format!("{amount} of {} comes to nothing", token.symbol))
                    .at("amount")
                    .into());
            }
            given = given.amount(raw);
        }
        let calls = declaration.calls(wallet.view(), &self.writing, me, &given, true)??;
        let before = token.as_ref().map(|token| wallet.balance(token)).transpose()?;
        send(wallet, calls, token.as_ref().filter(|_| self.approves).map(|token| (token, raw)))?;

        let health =
            Some(portfolio(declaration, wallet)?.health_factor()).filter(|health| health.is_finite());
        let Some((token, before)) = token.zip(before) else { return Ok(json!({ "health_factor": health })) };
        let moved = wallet.balance(&token)?.abs_diff(before);
        Ok(json!({ "token": token.symbol, "amount": token.text(moved), "health_factor": health }))
    }
}

fn check_name(name: &str) -> Result<(), Problem> {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.len() <= 64
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let is_taken =
        RESERVED.contains(&name) || name.starts_with("mcp_") || name.contains("__") || name == "self";
    let help = "it has letters, digits and `_`, and is best begun with the protocol's name";
    (is_plain && !is_taken)
        .then_some(())
        .ok_or_else(|| Problem::new(format!("`{name}` is taken, or is not a plain name")).help(help))
}

fn schema<'a>(description: &str, fields: impl Iterator<Item = (&'a str, Value)>) -> Value {
    let fields: Map<_, _> = fields.map(|(name, field)| (name.to_owned(), field)).collect();
    let required: Vec<_> = fields.keys().collect();
    json!({ "description": description, "type": "object", "properties": fields, "required": required, "additionalProperties": false })
}

/// Arguments that are these and no others.
fn named(args: &Value, params: &[&str]) -> Result<Map<String, Value>, Problem> {
    let args: Map<String, Value> = parse_args(args)?;
    if let Some(key) = args.keys().find(|key| !params.contains(&key.as_str())) {
        return Err(Problem::unknown("key", key, params).at(key));
    }
    match params.iter().find(|param| !args.contains_key(**param)) {
        Some(param) => Err(Problem::new(format!("missing key `{param}`"))),
        None => Ok(args),
    }
}

fn portfolio(declaration: &Declaration, wallet: &mut Wallet) -> Result<Portfolio, Refusal> {
    let mut portfolio = Portfolio::default();
    let me = wallet.address();
    declaration.holdings(wallet.view(), me, &mut portfolio)?;
    Ok(portfolio)
}

/// `payment` is what the first call's contract is approved to take.
fn send(wallet: &mut Wallet, calls: Vec<Call>, payment: Option<(&Token, U256)>) -> Result<(), Refusal> {
    let spender = calls.first().and_then(|call| call.to).unwrap_or_default();
    let send_all =
        |wallet: &mut Wallet| calls.into_iter().try_for_each(|call| wallet.send_call(call).map(drop));
    match payment {
        Some((token, amount)) => {
            wallet.require(token, amount)?;
            wallet.paying(token, spender, amount, send_all).map(drop)
        }
        None => send_all(wallet),
    }
}

/// The keeper's call, for agents.
fn liquidation_tool(declaration: Arc<Declaration>, name: &str) -> Tool {
    const PARAMS: [&str; 4] = ["borrower", "collateral", "debt", "amount"];
    let about = [
        "An address or an agent's name.",
        "The token to take.",
        "The token to repay.",
        "The most to repay: whole tokens, or a share of the debt.",
    ];
    let fields = PARAMS.into_iter().zip(about).zip(["account", "token", "token", "amount"]);
    let fields = fields.map(|((param, about), format)| {
        (param, json!({ "description": about, "type": "string", "format": format }))
    });
    let schema = schema(&format!("Liquidates an unhealthy loan with {}.", declaration.name), fields);
    let resolve = |args: &Value, names: &Names| {
        let args = named(args, &PARAMS)?;
        let text = |key: &str| args[key].as_str().unwrap_or_default();
        let amount: Amount = from_value(&args["amount"]).map_err(|problem| problem.at("amount"))?;
        let borrower = names.address(text("borrower")).map_err(|problem| problem.at("borrower"))?;
        let tokens =
            [names.token("collateral", text("collateral"))?, names.token_for("debt", text("debt"), amount)?];
        Ok::<_, Problem>((borrower, tokens.map(Token::clone), amount))
    };
    let write = move |args: &Value, wallet: &mut Wallet| {
        let (borrower, [collateral, debt], amount) = resolve(args, &wallet.names())?;
        let mut theirs = Portfolio::default();
        declaration.holdings(wallet.view(), borrower, &mut theirs)?;
        let owed = declaration.held(&theirs, HoldingKind::Debt, wrapped(debt.address));
        let before = [wallet.balance(&collateral)?, wallet.balance(&debt)?];
        let amount = raw_amount(&debt, amount, owed)?.min(before[1]);
        let me = wallet.address();
        let given = lender::given(me, borrower, [collateral.address, debt.address], amount);
        let mut calls = Vec::new();
        if let Some(writing) = &declaration.liquidation {
            calls = declaration.calls(wallet.view(), writing, me, &given, false)??;
        }
        send(wallet, calls, (debt.address != ETH).then_some((&debt, amount)))?;
        let received = wallet.balance(&collateral)?.saturating_sub(before[0]);
        let repaid = before[1].saturating_sub(wallet.balance(&debt)?);
        Ok(
            json!({ "borrower": borrower, "debt_repaid": debt.text(repaid), "collateral_received": collateral.text(received) }),
        )
    };
    Tool::declared(
        interned(name),
        LIQUIDATION_RETURNS,
        schema,
        move |args, names| resolve(args, names).map(drop),
        write,
    )
}
