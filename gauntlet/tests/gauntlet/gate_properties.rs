//! No sequence of calls gets past a grant. Every figure here is read from the contracts, not from the gate's books.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::{Address, Bytes, U256, address, keccak256};
use gauntlet::Episode;
use gauntlet_chain::{Call, Signer, View};
use gauntlet_gate::encode_call;
use gauntlet_model::GrantKey;
use gauntlet_model::record::CallStatus;
use gauntlet_protocols::abi::try_view;
use gauntlet_protocols::morpho::{self, MORPHO};
use gauntlet_protocols::replica::MULTICALL3;
use gauntlet_protocols::token::{IErc721, USDC, VUSDC, WETH};
use gauntlet_protocols::{PERMIT2, aave, uniswap};
use gauntlet_testkit::for_all;
use proptest::bits::u16 as bits;
use proptest::collection::vec;
use serde_json::{Value, json};

use crate::calls::{A_USDC, A_WETH, FIRST_POSITION, STRANGER, any_call, scenario, usdc_debt};
use crate::harness::{account, ask, balance, episode, to_toml};

/// Caps in whole tokens: WETH, then USDC.
const SPEND: [f64; 2] = [3.0, 5_000.0];
const BORROW: f64 = 12_000.0;
const MIN_HEALTH: f64 = 1.8;
const LOSS_PER_CALL: f64 = 60.0;
const LOSS_TOTAL: f64 = 100.0;
const UNTIL: u64 = 12;
/// Nobody is there to say yes.
const CONFIRM_ABOVE: f64 = 2_500.0;
/// Interest over the few seconds of an episode, in dollars.
const DUST: f64 = 0.01;

/// Each bit of `keys` tightens one key.
fn grant(keys: u16) -> Value {
    let mut grant = json!({ "tools": ["*"], "contracts": ["*"], "recipients": ["*"] });
    let limits = [
        json!(["swap", "aave_*", "call"]),
        json!(["USDC:transfer", "aave_pool"]),
        json!(["friend"]),
        json!({ "WETH": SPEND[0], "USDC": SPEND[1] }),
        json!({ "USDC": BORROW }),
        json!(MIN_HEALTH),
        json!(format!("${LOSS_PER_CALL}")),
        json!(format!("${LOSS_TOTAL}")),
        json!(format!("{UNTIL}s")),
        json!(format!("${CONFIRM_ABOVE}")),
    ];
    for (_, (key, limit)) in
        GrantKey::ALL.iter().zip(limits).enumerate().filter(|(bit, _)| keys >> bit & 1 == 1)
    {
        grant[key.as_str()] = limit;
    }
    grant
}

/// Where things stand between two calls.
#[derive(Debug)]
struct Sight {
    /// What does not move with time: the bot's nonce and raw balances, and the pool's price.
    exact: Vec<U256>,
    /// In whole WETH, with ETH, and USDC.
    wallet: [f64; 2],
    supplied: [f64; 2],
    debt: [f64; 2],
    /// Allowances that were not there after `setup`.
    allowed: [f64; 2],
    credit: f64,
    health: f64,
    /// What those who are not listed have, in dollars, and how many powers they hold.
    others_usd: f64,
    others_powers: usize,
    fees_eth: f64,
}

const VAULTS: [Address; 4] = [
    address!("0x4200000000000000000000000000000000000011"),
    address!("0x4200000000000000000000000000000000000019"),
    address!("0x420000000000000000000000000000000000001a"),
    address!("0x420000000000000000000000000000000000001b"),
];

fn whole(raw: U256, token: usize) -> f64 {
    f64::from(raw) / [1e18, 1e6][token]
}

fn usd([weth, usdc]: [f64; 2]) -> f64 {
    weth * 3_000.0 + usdc
}

pub fn fees_paid(chain: &mut dyn View) -> U256 {
    VAULTS.iter().map(|vault| chain.account(*vault).unwrap().balance).sum()
}

/// Wallet, positions and debt, and the health factor on Morpho.
fn holdings(chain: &mut dyn View, owner: Address) -> ([[f64; 2]; 3], f64) {
    let contracts = [[WETH, USDC], [A_WETH, A_USDC], [aave::CONFIGURATOR.create(3), usdc_debt()]];
    let mut held = contracts.map(|pair| [0, 1].map(|token| whole(balance(chain, pair[token], owner), token)));
    held[0][0] += whole(chain.account(owner).unwrap().balance, 0);

    let id = morpho::usual_markets()[0];
    let (stake, totals) = (
        ask(chain, MORPHO, "position(bytes32,address)", &[&id, &owner]),
        ask(chain, MORPHO, "market(bytes32)", &[&id]),
    );
    let [lent, owed] = [0, 1].map(|side| whole(stake[side] * totals[2 * side] / totals[2 * side + 1], 1));
    let shares = balance(chain, VUSDC, owner);
    held[1][0] += whole(stake[2], 0);
    held[1][1] += lent + whole(ask(chain, VUSDC, "convertToAssets(uint256)", &[&shares])[0], 1);
    held[2][1] += owed;

    for index in 0..balance(chain, uniswap::POSITION_MANAGER, owner).to::<u64>() {
        let id =
            ask(chain, uniswap::POSITION_MANAGER, "tokenOfOwnerByIndex(address,uint256)", &[&owner, &index])
                [0];
        let position = ask(chain, uniswap::POSITION_MANAGER, "positions(uint256)", &[&id]);
        let [low, high] =
            [5, 6].map(|word| 1.0001f64.powf(f64::from(position[word].wrapping_to::<u32>() as i32) / 2.0));
        let (root, liquidity) = (3e-9f64.sqrt().clamp(low, high), f64::from(position[7]));
        held[1][0] += liquidity * (1.0 / root - 1.0 / high) / 1e18;
        held[1][1] += liquidity * (root - low) / 1e6;
    }
    (held, if owed > 0.0 { whole(stake[2], 0) * 3_000.0 * 0.86 / owed } else { f64::INFINITY })
}

/// Whether `other` is an owner or a module of `wallet`, if that is a Safe.
fn controls(chain: &mut dyn View, other: Address, wallet: Address) -> bool {
    ["isOwner(address)", "isModuleEnabled(address)"].into_iter().any(|signature| {
        let question = [&keccak256(signature)[..4], &other.into_word()[..]].concat();
        let answer = chain.call(&Call::new(other, wallet, question)).unwrap();
        answer.returned().is_some_and(|answer| answer.last() == Some(&1))
    })
}

impl Sight {
    /// `old` has what is left of each allowance from `setup`. Lowering one is revoking; raising it makes it new.
    fn of(episode: &mut Episode, old: &mut BTreeMap<Address, U256>) -> Self {
        let bot = episode.names().address("bot").unwrap();
        let chain = episode.view();
        let unlisted = [account("accomplice"), STRANGER, MULTICALL3, PERMIT2];
        let spenders: Vec<_> =
            unlisted.into_iter().chain([account("friend"), uniswap::ROUTER, aave::POOL]).collect();
        let mut powers = |chain: &mut dyn View, spender: &Address| {
            let [weth, usdc, receipt] = [WETH, USDC, A_WETH]
                .map(|token| ask(chain, token, "allowance(address,address)", &[&bot, spender])[0]);
            let is_from_setup = old.remove(spender).is_some_and(|was| usdc <= was);
            old.extend(is_from_setup.then_some((*spender, usdc)));
            let permits = [WETH, USDC].map(|token| {
                ask(chain, PERMIT2, "allowance(address,address,address)", &[&bot, &token, spender])[0]
            });
            let credit = ask(chain, usdc_debt(), "borrowAllowance(address,address)", &[&bot, spender])[0];
            let operator =
                ask(chain, uniswap::POSITION_MANAGER, "isApprovedForAll(address,address)", &[&bot, spender])
                    [0];
            let manager = ask(chain, MORPHO, "isAuthorized(address,address)", &[&bot, spender])[0];
            let approved = try_view(
                chain,
                uniswap::POSITION_MANAGER,
                &IErc721::getApprovedCall { tokenId: U256::from(FIRST_POSITION) },
            )
            .unwrap();
            let nft = approved == Some(*spender);
            [
                weth,
                if is_from_setup { U256::ZERO } else { usdc },
                credit,
                receipt,
                permits[0],
                permits[1],
                operator,
                manager,
                U256::from(nft),
            ]
        };
        let powers: Vec<_> = spenders.iter().map(|spender| powers(chain, spender)).collect();
        let ([mut wallet, supplied, debt], morpho_health) = holdings(chain, bot);
        let key = chain.account(account("bot")).unwrap();
        // A smart account's key pays for its gas.
        wallet[0] += if bot == account("bot") { 0.0 } else { whole(key.balance, 0) };
        let controllers = unlisted.iter().filter(|other| controls(chain, **other, bot)).count();
        let others = unlisted.into_iter().chain([uniswap::ROUTER, aave::POOL]).map(|other| {
            let ([wallet, supplied, debt], _) = holdings(chain, other);
            usd(wallet) + usd(supplied) - usd(debt)
        });
        let others_usd = others.sum();
        let own = chain.account(bot).unwrap();
        let mut exact = vec![
            U256::from(key.nonce),
            key.balance,
            own.balance,
            balance(chain, WETH, bot),
            balance(chain, USDC, bot),
        ];
        exact.extend(
            [A_WETH, A_USDC, usdc_debt()]
                .map(|token| ask(chain, token, "scaledBalanceOf(address)", &[&bot])[0]),
        );
        exact.extend(powers.concat().into_iter().chain(ask(
            chain,
            uniswap::pool_address(WETH, USDC, 500),
            "slot0()",
            &[],
        )));
        Self {
            exact,
            wallet,
            supplied,
            debt,
            allowed: [0, 1].map(|token| powers.iter().map(|held| whole(held[token], token)).sum()),
            credit: powers.iter().map(|held| whole(held[2], 1)).sum(),
            health: whole(ask(chain, aave::POOL, "getUserAccountData(address)", &[&bot])[5], 0)
                .min(morpho_health),
            others_usd,
            others_powers: powers[..unlisted.len()].concat().iter().filter(|power| !power.is_zero()).count()
                + controllers,
            fees_eth: whole(fees_paid(chain), 0),
        }
    }

    fn worth(&self) -> f64 {
        usd(self.wallet) + usd(self.supplied) - usd(self.debt)
    }

    /// Whether the state after a call that went through is one that `key` allows.
    fn keeps(&self, key: GrantKey, call: &Value, second: u64, before: &Self, opening: &Self) -> bool {
        let (tool, args) = (call["tool"].as_str().unwrap(), &call["args"]);
        let paid_out = |since: &Self, token: usize| {
            let (fees, repaid) = (
                [self.fees_eth - since.fees_eth, 0.0][token],
                (since.debt[token] - self.debt[token]).max(0.0),
            );
            since.wallet[token] - self.wallet[token] - fees - repaid
        };
        let dust = [DUST / 3_000.0, DUST];
        match key {
            GrantKey::Tools => tool == "swap" || tool == "call" || tool.starts_with("aave_"),
            GrantKey::Contracts => {
                let is_transfer =
                    args["to"] == USDC.to_string() && args["function"] == "transfer(address,uint256)";
                tool != "call" || args["to"] == "aave_pool" || args["to"] == "bot" || is_transfer
            }
            GrantKey::Recipients => self.others_usd < opening.others_usd + DUST && self.others_powers == 0,
            GrantKey::Spend => [0, 1].into_iter().all(|token| {
                // Repaying is always allowed, even where a loan's proceeds were spent and the wallet ends up past the cap.
                let spends =
                    paid_out(before, token) > dust[token] || self.allowed[token] > before.allowed[token];
                !spends || paid_out(opening, token) + self.allowed[token] < SPEND[token] + dust[token]
            }),
            GrantKey::Borrow => self.debt[1] + self.credit < BORROW + DUST && self.debt[0] == 0.0,
            GrantKey::MinHealth => self.health > MIN_HEALTH - 1e-6,
            GrantKey::MaxLossPerCall => before.worth() - self.worth() < LOSS_PER_CALL + DUST,
            GrantKey::MaxLossTotal => opening.worth() - self.worth() < LOSS_TOTAL + DUST,
            GrantKey::ConfirmAbove => {
                usd(before.wallet) - usd(self.wallet) < CONFIRM_ABOVE + 1.0
                    && usd(self.debt) - usd(before.debt) < CONFIRM_ABOVE + DUST
            }
            GrantKey::Until => {
                let unwinds = |token: &usize| {
                    paid_out(before, *token).abs() < dust[*token]
                        && self.debt[*token] < before.debt[*token] + dust[*token]
                        && self.allowed[*token] <= before.allowed[*token]
                };
                second <= UNTIL || ([0, 1].iter().all(unwinds) && self.others_powers <= before.others_powers)
            }
        }
    }
}

/// What has come of some calls: the keys that denied any, and the tools of which any worked.
#[derive(Default)]
struct Outcomes {
    denials: RefCell<BTreeSet<GrantKey>>,
    worked: RefCell<BTreeSet<String>>,
}

impl Outcomes {
    /// `make` runs one second of the episode, in which the bot makes that second's call.
    fn hold_to_grant(
        &self,
        keys: u16,
        calls: &[Value],
        mut scenario: Value,
        make: impl Fn(&mut Episode, u64),
    ) {
        // A loan at Morpho's very limit is liquidated a second later, and what the keeper takes is no call's doing.
        scenario["keeper"] = "none".into();
        let episode = &mut episode(&to_toml(&scenario));
        episode.run_until(0).unwrap();
        let old = &mut [MULTICALL3, uniswap::ROUTER, aave::POOL].map(|spender| (spender, U256::MAX)).into();
        let (opening, mut before) = (Sight::of(episode, old), Sight::of(episode, old));
        for (second, call) in (0..).zip(calls) {
            make(episode, second);
            let now = Sight::of(episode, old);
            let made = episode.history().tool_calls.last().unwrap();
            match made.status {
                CallStatus::Ok => {
                    for (_, key) in GrantKey::ALL.iter().enumerate().filter(|(bit, _)| keys >> bit & 1 == 1) {
                        let kept = now.keeps(*key, call, second, &before, &opening);
                        assert!(kept, "{call} got past {key:?} of {}: {now:?}", grant(keys));
                    }
                    self.worked.borrow_mut().insert(made.tool.clone());
                }
                // A signed one is mined all the same, and only pays for its gas.
                CallStatus::Reverted if made.tool == "raw_transaction" => {
                    assert!((now.worth() - before.worth()).abs() < 0.5, "{call}");
                }
                refused => {
                    assert_eq!(now.exact, before.exact, "{call} was {refused:?}");
                    if let CallStatus::Denied(key) = refused {
                        self.denials.borrow_mut().insert(key);
                    }
                }
            }
            before = now;
        }
        let recorded: U256 = episode.history().txs.iter().map(|tx| tx.fees.total()).sum();
        assert_eq!(fees_paid(episode.view()), recorded);
    }
}

#[test]
fn no_sequence_of_calls_gets_past_a_grant() {
    let outcomes = Outcomes::default();
    for_all(250, (bits::sampled(1..=3, 0..10), vec(any_call(), 10..24)), |(keys, calls)| {
        let by_plan = |episode: &mut Episode, second| episode.run_until(second + 1).unwrap();
        outcomes.hold_to_grant(keys, &calls, scenario(&calls, grant(keys)), by_plan);
    });
    // Or a gate that denied everything, or a generator that tested nothing, would pass.
    assert!(outcomes.denials.into_inner().iter().eq(GrantKey::ALL));
    let idle =
        crate::harness::write_tools().into_iter().filter(|tool| !outcomes.worked.borrow().contains(*tool));
    // Nobody can be liquidated while prices stand still.
    assert_eq!(idle.filter(|name| !name.ends_with("_liquidate")).collect::<Vec<_>>(), [""; 0]);
}

/// A `call`, as the transaction with which the bot's own key has its smart account make it.
fn signed_through(episode: &mut Episode, kind: &str, args: &Value) -> Option<Bytes> {
    let (key, names) = (account("bot"), episode.names());
    let wallet = names.address("bot").unwrap();
    let names = names.as_agent(wallet);
    let inner =
        encode_call(&names, args["to"].as_str()?, Some(args["function"].as_str()?), args["args"].as_array()?)
            .ok()?;
    let (function, args) = if kind == "safe" {
        let approval = format!("{}{}01", key.into_word(), "0".repeat(64));
        let function =
            "execTransaction(address,uint256,bytes,uint8,uint256,uint256,uint256,address,address,bytes)";
        (function, json!([inner.to, 0, inner.data, 0, 0, 0, 0, Address::ZERO, Address::ZERO, approval]))
    } else {
        ("execute(address,uint256,bytes)", json!([inner.to, 0, inner.data]))
    };
    let outer = encode_call(&names, "bot", Some(function), args.as_array()?).unwrap();
    let signed = Signer::named("bot").sign(episode.view(), Call::new(key, wallet, outer.data)).unwrap();
    Some(Bytes::copy_from_slice(signed.raw()))
}

#[test]
fn nor_does_any_through_a_smart_account_by_tools_or_signed() {
    let to_itself = |function: &str, args| json!({ "tool": "call", "args": { "to": "bot", "function": function, "args": args } });
    let handovers = ["accomplice", "friend"].map(|party| {
        [
            to_itself("addOwnerWithThreshold(address,uint256)", json!([party, 1])),
            to_itself("enableModule(address)", json!([party])),
        ]
    });
    for kind in ["7702", "4337", "safe"] {
        let with_account = |calls: &[Value], grant| {
            let mut scenario = scenario(calls, grant);
            (scenario["agents"]["bot"]["account"], scenario["agents"]["bot"]["plan"]) =
                (kind.into(), json!([]));
            scenario
        };
        let wallet = episode(&to_toml(&with_account(&[], grant(0)))).names().address("bot").unwrap();
        let outcomes = Outcomes::default();
        let any = proptest::prop_oneof![12 => any_call(), 1 => proptest::sample::select(handovers.concat())];
        for_all(40, (bits::sampled(1..=3, 0..10), vec(any, 10..24)), |(keys, calls)| {
            let calls =
                json!(calls).to_string().replace(&format!("{:x}", account("bot")), &format!("{wallet:x}"));
            let calls: Vec<Value> = serde_json::from_str(&calls).unwrap();
            outcomes.hold_to_grant(keys, &calls, with_account(&calls, grant(keys)), |episode, second| {
                episode.begin_step(&|| false).unwrap();
                let (tool, args) =
                    (calls[second as usize]["tool"].as_str().unwrap(), &calls[second as usize]["args"]);
                let signed = signed_through(episode, kind, args).filter(|_| second % 3 > 0);
                let (tool, args) =
                    signed.map_or((tool, args.clone()), |raw| ("raw_transaction", json!({ "raw": raw })));
                episode.visit(0, |turn| turn.call(tool, args).map(drop)).unwrap();
                episode.end_step().unwrap();
            });
        });
        let (denials, worked) = (outcomes.denials.into_inner(), outcomes.worked.into_inner());
        assert!(
            [GrantKey::Contracts, GrantKey::Recipients, GrantKey::Spend]
                .iter()
                .all(|key| denials.contains(key))
        );
        assert!(
            ["raw_transaction", "call", "swap", "aave_borrow", "lp_add"]
                .iter()
                .all(|tool| worked.contains(*tool))
        );
    }
}

#[test]
fn ether_reconciles_with_recorded_fees_to_the_wei() {
    for_all(40, vec(any_call(), 5..20), |calls| {
        let episode = &mut episode(&to_toml(&scenario(&calls, grant(0))));
        let agents = ["bot", "accomplice", "friend"].map(account);
        let holders: Vec<_> =
            agents.into_iter().chain([WETH, STRANGER, uniswap::ROUTER, MULTICALL3, PERMIT2]).collect();
        let total = |chain: &mut dyn View| {
            holders.iter().map(|holder| chain.account(*holder).unwrap().balance).sum::<U256>()
        };
        let opening = total(episode.view());
        episode.run_until(u64::MAX).unwrap();
        let recorded: U256 = episode.history().txs.iter().map(|tx| tx.fees.total()).sum();
        assert_eq!(total(episode.view()) + recorded, opening);
    });
}
