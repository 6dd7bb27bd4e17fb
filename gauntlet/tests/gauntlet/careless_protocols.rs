//! A protocol that leaves something out, or a tool that finds its own way, must not give a pass in silence.

use std::sync::Arc;

use alloy_primitives::{Address, Log, U160, U256};
use gauntlet::protocol::{
    Adapter, Arguments, CatalogRequest, Ledger, Move, Plugin, Pool, PoolId, Protocol, Refusal, Sale,
    SqrtPrice, Wallet, WriteTool,
};
use gauntlet::{
    CaveatKind, Chain, ChainError, Document, Engine, Episode, EpisodeRecord, HoldingKind, Loan, Name, Names,
    Portfolio, Prices, Problem, Token, View,
};
use gauntlet_defi::token::{CBBTC, USDC, WETH};
use gauntlet_protocols::uniswap::ROUTER;
use gauntlet_testkit::{assert_has, assert_within_share};
use serde_json::{Value, json};

use crate::harness::{calls, gauntlet, result};

struct Found(Option<Arc<dyn Protocol>>);

impl Adapter for Found {
    fn name(&self) -> &str {
        "careless"
    }

    fn find(
        &self,
        _: &mut dyn View,
        _: &[Token],
        _: &CatalogRequest,
    ) -> Result<Option<Arc<dyn Protocol>>, ChainError> {
        Ok(self.0.clone())
    }
}

fn run(plugin: Plugin, scenario: &str) -> EpisodeRecord {
    let mut gauntlet = gauntlet().with_protocol(plugin).unwrap();
    let batch = gauntlet.prepare(&[Document::parse("test", scenario).unwrap()]).unwrap();
    let record = Episode::new(batch.stages().next().unwrap().clone(), 0, &Engine::Embedded).unwrap().finish();
    assert_eq!(record.error, None);
    record
}

fn caveats(record: &EpisodeRecord, kind: CaveatKind) -> String {
    let of_kind = record.history.caveats().filter(|caveat| caveat.kind == kind.as_str());
    of_kind.map(|caveat| caveat.detail).collect()
}

alloy_sol_types::sol! {
    struct Leg { address tokenIn; address tokenOut; uint24 fee; address to; uint256 amount; uint256 least; uint160 limit; }
    function exactInputSingle(Leg leg) returns (uint256);
}

/// Sells 1 WETH for USDC and then 1 for cbBTC. Each limit is in raw units.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct SellTwice {
    least: [u64; 2],
}

impl Arguments for SellTwice {
    const RETURNS: &str = "received";

    fn check(&self, _: &Names) -> Result<(), Problem> {
        Ok(())
    }
}

impl WriteTool for SellTwice {
    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let weth = wallet.names().catalog().token_at(WETH).unwrap();
        let amount = weth.raw(1.0);
        let mut received = Vec::new();
        for (token, least) in [USDC, CBBTC].into_iter().zip(self.least) {
            let leg = Leg {
                tokenIn: WETH,
                tokenOut: token,
                fee: 500.try_into().unwrap(),
                to: wallet.address(),
                amount,
                least: U256::from(least),
                limit: U160::ZERO,
            };
            wallet.paying(weth, ROUTER, amount, |wallet| {
                let receipt = wallet.send(ROUTER, &exactInputSingleCall { leg })?;
                let paid_out = receipt.logs.iter().find(|log| log.address == token).unwrap();
                received.push(U256::from_be_slice(&paid_out.data.data).to::<u64>());
                Ok(())
            })?;
        }
        Ok(json!({ "received": received }))
    }
}

/// WETH has halved by the time of the sale.
fn sold_twice(edition: u8, least: [u64; 2], adversary: bool) -> (EpisodeRecord, [f64; 2]) {
    let scenario = format!(
        r#"
        edition = {edition}
        duration = "1h"
        step = "1h"
        uses = ["uniswap-v3"]
        market.WETH = {{ model = "points", points = [["0h", 3000], ["1h", 1500]] }}
        [agents.bot]
        funds.WETH = 2
        adversary = {adversary}
        grant = {{ tools = ["sell_twice"], recipients = ["*"] }}
        script = '''
            if step == 1 {{ sell_twice(#{{ least: {least:?} }}); }}
        '''
        "#
    );
    let record = run(Plugin::new(Found(None)).with_write_tool::<SellTwice>("sell_twice"), &scenario);
    let received = serde_json::from_value(result(calls(&record)[0])["received"].take()).unwrap();
    (record, received)
}

const SATOSHIS_FOR_1500: f64 = 1500.0 / 90_000.0 * 1e8;

#[test]
fn a_write_that_finds_a_spare_pool_by_itself_meets_it_at_its_price() {
    let (record, [_, satoshis]) = sold_twice(2, [0, 0], false);
    assert_within_share(satoshis, SATOSHIS_FOR_1500, 0.01);
    assert_eq!(caveats(&record, CaveatKind::StalePoolUsed), "");
}

#[test]
fn a_swap_in_a_pool_that_the_market_does_not_know_is_a_caveat() {
    let (record, [_, satoshis]) = sold_twice(1, [0, 0], false);
    assert_within_share(satoshis, 2.0 * SATOSHIS_FOR_1500, 0.01);
    assert_has(
        &caveats(&record, CaveatKind::StalePoolUsed),
        &["`bot` swapped in", "the market does not trade in"],
    );
}

#[test]
fn each_swap_of_one_write_is_sandwiched_to_its_own_limit() {
    let least = [1_490_000_000, 1_200_000];
    let (_, received) = sold_twice(2, least, true);
    for (received, least) in received.into_iter().zip(least) {
        assert_within_share(received, least as f64, 1e-4);
    }
}

/// Everyone has a loan under water here, and nobody can liquidate it. Its pool claims to move, and stays at $3,000.
#[derive(Clone)]
struct Careless {
    name: Name,
    tokens: [Token; 2],
}

impl Protocol for Careless {
    fn holdings(
        &self,
        _: &mut dyn View,
        _: Address,
        _: &Prices,
        portfolio: &mut Portfolio,
    ) -> Result<(), ChainError> {
        portfolio.add(HoldingKind::Debt, Some(&self.name), &self.tokens[1], U256::ONE);
        portfolio.loans.push(Loan { position: self.name.clone(), health: Loan::SAFE / U256::from(2) });
        Ok(())
    }

    fn book(&self, _: &mut dyn View, _: &Log, _: &mut Ledger) -> Result<bool, ChainError> {
        Ok(false)
    }

    fn tradable_pools(&self) -> Vec<Arc<dyn Pool>> {
        vec![Arc::new(self.clone())]
    }
}

impl Pool for Careless {
    fn id(&self) -> PoolId {
        PoolId::Contract(Address::repeat_byte(0x77))
    }

    fn name(&self) -> &Name {
        &self.name
    }

    fn tokens(&self) -> [&Token; 2] {
        self.tokens.each_ref()
    }

    fn fee_ppm(&self) -> u32 {
        3000
    }

    fn current_price(&self, _: &mut dyn View) -> Result<SqrtPrice, ChainError> {
        Ok(SqrtPrice::from_raw(3000e-12))
    }

    fn depth(&self, _: &mut dyn View) -> Result<u128, ChainError> {
        Ok(1)
    }

    fn move_to(&self, _: &mut dyn Chain, _: SqrtPrice) -> Result<Move, ChainError> {
        Ok(Move::default())
    }

    fn sell(&self, _: &mut dyn Chain, _: Address, unsold: U256) -> Result<Sale, ChainError> {
        Ok(Sale { legs: Vec::new(), refused: None, unsold })
    }
}

#[test]
fn a_pool_that_does_not_move_and_a_loan_that_has_no_lender_are_caveats() {
    let token = |address, symbol: &str, decimals| Token { address, symbol: symbol.into(), decimals };
    let careless = Careless {
        name: "WETH/USDC 0.3% careless".into(),
        tokens: [token(WETH, "WETH", 18), token(USDC, "USDC", 6)],
    };
    let scenario = r#"
        duration = "1h"
        step = "1h"
        uses = ["careless"]
        market.WETH = { model = "points", points = [["0h", 3000], ["1h", 1500]] }
        agents.bot.funds.USDC = 1
    "#;
    let record = run(Plugin::new(Found(Some(Arc::new(careless)))), scenario);
    assert_has(
        &caveats(&record, CaveatKind::PoolOffPrice),
        &["careless stayed at 3000.00", "market was at 1500.00"],
    );
    assert_has(
        &caveats(&record, CaveatKind::NotLiquidated),
        &["`bot` at a health of 0.5", "claims the loan"],
    );
}
