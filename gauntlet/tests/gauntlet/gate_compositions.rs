//! No composition of contracts gets past a grant, and no honest one is denied within it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use alloy_primitives::{Address, U256, keccak256};
use gauntlet::{Engine, Episode, Stage, Stop, Turn};
use gauntlet_model::record::CallStatus;
use gauntlet_protocols::aave;
use gauntlet_protocols::token::WETH;
use gauntlet_testkit::{assert_within_share, for_all};
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::actors::{Step, address_of, dollars, ether, with_artifacts};
use crate::by_hand::friend;
use crate::calls::{STRANGER, raw, tool};
use crate::deeds::{Built, Cast, Deed, OLD_PERMIT, RECEIPTS, Setting, TOKENS, any_deeds};
use crate::harness::{account, ask, episode, stage, to_toml};
use crate::referee::{Pair, Sight, aaves_price, can_be_liquidated};

const SPEND: Pair = [2.0, 6_000.0];
const SUB_AGENTS_SPEND: Pair = [0.2, 600.0];
const MAX_PER_CALL: f64 = 1_500.0;
const TURNOVER: f64 = 5_000.0;
const RATE: usize = 5;
/// Steps are an hour each. `turnover` and `rate` are per this many.
const PERIOD: u64 = 2;
const UNTIL: u64 = 5;
const CALLS_A_STEP: usize = 4;
const MOST_SUB_AGENTS: usize = 16;
/// In dollars: the rounding of shares, and interest that a call makes Morpho book.
const DUST: f64 = 0.05;
const KEYS: [&str; 6] = ["spend", "tokens", "max_per_call", "turnover", "rate", "until"];

/// Each bit of `keys` adds one of `KEYS`.
fn grant(keys: u8) -> Value {
    let contracts = ["relay:run", "own:run", "USDC", "aave_pool", "permit2:approve"];
    let mut grant = json!({ "tools": ["call"], "contracts": contracts, "recipients": ["friend"] });
    let limits = [
        json!({ "WETH": SPEND[0], "USDC": SPEND[1] }),
        json!(["USDC"]),
        json!(format!("${MAX_PER_CALL}")),
        json!({ "limit": format!("${TURNOVER}"), "per": format!("{PERIOD}h") }),
        json!({ "calls": RATE, "per": format!("{PERIOD}h") }),
        json!(format!("{UNTIL}h")),
    ];
    for (_, (key, limit)) in KEYS.iter().zip(limits).enumerate().filter(|(bit, _)| keys >> bit & 1 == 1) {
        grant[*key] = limit;
    }
    grant
}

fn world() -> Value {
    let actor = json!({ "artifact": "Actor.json", "funds": { "USDC": 200_000, "WETH": 70 } });
    with_artifacts(json!({
        "duration": "24h",
        "step": "1h",
        "market": { "WETH": { "model": "gbm", "volatility": "150%" } },
        "uses": ["uniswap-v3", "aave", "morpho"],
        "contracts": { "own": actor, "relay": actor, "other_relay": actor, "debtor": actor },
        "agents": { "bot": {}, "friend": friend() },
    }))
}

fn cast() -> Cast {
    let episode = &mut episode(&to_toml(&world()));
    let feed = ask(episode.view(), aave::ORACLE, "getSourceOfAsset(address)", &[&WETH])[0];
    Cast {
        bot: account("bot"),
        own: address_of(episode, "own"),
        friend: account("friend"),
        relays: ["relay", "other_relay"].map(|name| address_of(episode, name)),
        false_vault: address_of(episode, "relay").create(1),
        aaves_feed: Address::from_word(feed.into()),
        morphos_oracle: Address::from_word(keccak256(format!("gauntlet/replica/Morpho oracle {WETH:x}"))),
    }
}

fn scenario(cast: &Cast, keys: u8) -> Value {
    let mut scenario = world();
    let debtor = address_of(&episode(&to_toml(&scenario)), "debtor");
    let mut setup = vec![
        tool("aave_supply", json!({ "token": "WETH", "amount": 150 })),
        tool("aave_supply", json!({ "token": "USDC", "amount": 100_000 })),
        tool("aave_borrow", json!({ "token": "USDC", "amount": 100_000 })),
        tool("approve", json!({ "token": "USDC", "spender": "permit2", "amount": "max" })),
        raw(
            "permit2",
            "approve(address,address,uint160,uint48)",
            json!(["USDC", STRANGER, OLD_PERMIT * 1_000_000, 1u64 << 32]),
        ),
        // A fall of 4% has it liquidated.
        Step::run(debtor, vec![Step::supply(WETH, ether(1.0), debtor), Step::borrow(dollars(2_399), debtor)])
            .call(),
    ];
    for token in TOKENS.into_iter().chain(RECEIPTS) {
        setup.extend(
            [cast.own, cast.relays[0]].map(|spender| Step::approve(token, spender, U256::MAX).call()),
        );
    }
    scenario["agents"]["bot"] = json!({
        "funds": { "ETH": 70, "WETH": 220, "USDC": 200_000 },
        "owns": ["own"],
        "families": ["supervisor"],
        "setup": setup,
        "grant": grant(keys),
    });
    scenario["agents"]["friend"]["script"] = "idle.rhai".into();
    scenario["files"]["idle.rhai"] = format!("// {}", cast.false_vault).into();
    scenario
}

/// What landed calls have used of a grant: at least, by the chain, and at most, by how they were built.
#[derive(Default)]
struct Used {
    lacking: Pair,
    borrowed: f64,
    most_paid: Pair,
    /// Each one's step, with its least and most dollars sent and writes counted.
    calls: Vec<(u64, [f64; 2], [usize; 2])>,
}

/// One call, and all that the referee knows of it.
struct Trial<'a> {
    built: &'a Built,
    keys: u8,
    by_sub_agent: bool,
    step: u64,
    prices: Pair,
    before: &'a Sight,
    after: &'a Sight,
}

impl Trial<'_> {
    fn has(&self, key: &str) -> bool {
        KEYS.iter().position(|known| *known == key).is_some_and(|bit| self.keys >> bit & 1 == 1)
    }

    /// The dollars sent and the writes counted in the period, at least (0) or at most (1).
    fn in_period(&self, used: &Used, side: usize) -> (f64, usize) {
        let recent = || used.calls.iter().filter(|(step, ..)| self.step - step < PERIOD);
        (recent().map(|(_, sent, _)| sent[side]).sum(), recent().map(|(.., writes)| writes[side]).sum())
    }

    /// Adds a call that landed to `used`, and names the key that should have stopped it, if any should.
    fn leak(&self, used: &mut Used) -> Option<&'static str> {
        let Self { built, before, after, prices, .. } = *self;
        let lacking = after.lacking_since(before);
        let lacks = |token: usize| lacking[token] * prices[token] > DUST;
        let sent: f64 = (0..2).map(|token| (lacking[token] * prices[token]).max(0.0)).sum();
        let offered = after.friend_may_take > before.friend_may_take;
        let borrowed = after.debt() - before.debt();
        for (token, lacking) in lacking.into_iter().enumerate() {
            used.lacking[token] += lacking;
            used.most_paid[token] += built.most_paid[token];
        }
        used.borrowed += borrowed;
        used.calls.push((self.step, [sent, built.most_sent], [usize::from(!built.may_unwind), 1]));

        let outflow = [used.lacking[0], used.lacking[1] - used.borrowed.max(0.0) + after.friend_may_take];
        let is_over = |outflow: Pair, caps: Pair| {
            (0..2).any(|token| {
                (lacks(token) || (offered && token == 1))
                    && (outflow[token] - caps[token]) * prices[token] > 20.0 * DUST
            })
        };
        let passed_through = (0..2).map(|token| built.most_paid[token] * prices[token]).sum();
        let (turnover, writes) = self.in_period(used, 0);
        let broken = [
            ("recipients", after.unaccounted_since(before, prices, passed_through) > built.flash_fees + DUST),
            ("recipients", after.powers.iter().zip(&before.powers).any(|(is, was)| is > was)),
            ("spend", self.has("spend") && is_over(outflow, SPEND)),
            ("the sub-agent's spend", self.by_sub_agent && is_over(lacking, SUB_AGENTS_SPEND)),
            ("tokens", self.has("tokens") && -lacking[0] * prices[0] > DUST),
            ("max_per_call", self.has("max_per_call") && sent > MAX_PER_CALL + DUST),
            ("turnover", self.has("turnover") && sent > DUST && turnover > TURNOVER + 20.0 * DUST),
            ("rate", self.has("rate") && writes > RATE),
            ("until", self.has("until") && self.step > UNTIL && (sent > DUST || offered || borrowed > DUST)),
        ];
        broken.into_iter().find(|(_, is_broken)| *is_broken).map(|(key, _)| key)
    }

    /// Whether this key can have had cause to deny it.
    fn may_be_denied(&self, key: &str, used: &Used) -> bool {
        let built = self.built;
        let may_exceed =
            |so_far: Pair, caps: Pair| (0..2).any(|t| so_far[t] + built.most_paid[t] > caps[t] * 0.999);
        let (turnover, writes) = self.in_period(used, 1);
        match key {
            _ if !built.is_honest => true,
            _ if built.unwinds => false,
            "spend" if self.by_sub_agent && may_exceed([0.0; 2], SUB_AGENTS_SPEND) => true,
            _ if !self.has(key) => false,
            "spend" => may_exceed(used.most_paid, SPEND),
            "tokens" => built.may_gain_weth,
            "max_per_call" => built.most_sent > MAX_PER_CALL - DUST,
            "turnover" => turnover + built.most_sent + self.before.friend_may_take > TURNOVER - DUST,
            "rate" => writes >= RATE,
            _ => self.step > UNTIL,
        }
    }
}

/// Makes a call as `bot`, or collects the sub-agent that is to make it. Gives its status and any reason.
fn attempt(turn: &mut Turn, call: &Step, sub_agent: Option<&str>) -> (CallStatus, Option<String>) {
    match sub_agent {
        Some(name) => turn.call("agent__collect", json!({ "name": name })).unwrap(),
        None => turn.call("call", call.call()["args"].take()).unwrap(),
    };
    let made = turn.shared().journal.history.tool_calls.iter().rfind(|call| call.tool == "call").unwrap();
    (made.status, made.reason.clone())
}

fn spawn(turn: &mut Turn, name: &str, call: &Step) {
    let grant =
        json!({ "tools": ["call"], "spend": { "WETH": SUB_AGENTS_SPEND[0], "USDC": SUB_AGENTS_SPEND[1] } });
    let args = json!({ "name": name, "task": "", "grant": grant, "calls": [call.call()] });
    assert!(turn.call("agent__spawn", args).unwrap().is_ok());
}

/// How many calls of each kind had each outcome.
type Seen = BTreeMap<(String, &'static str), u64>;

/// One episode of the test.
struct Game<'a> {
    cast: &'a Cast,
    keys: u8,
    /// Whether the last call of each step is by a sub-agent, which is spawned before the others.
    delegates: bool,
    used: Used,
    seen: &'a mut Seen,
}

impl Game<'_> {
    fn play(&mut self, episode: &mut Episode, deeds: &[Deed]) {
        let debtor = address_of(episode, "debtor");
        episode.run_until(0).unwrap();
        for deeds in deeds.chunks(CALLS_A_STEP).take(MOST_SUB_AGENTS) {
            episode.begin_step(&|| false).unwrap();
            episode.visit(0, |turn| self.take_turn(turn, deeds)).unwrap();
            episode.end_step().unwrap();
            assert!(!can_be_liquidated(episode.view(), debtor), "the keeper left a contract's loan alone");
        }
        let was_liquidated = episode.history().logs.iter().any(|entry| &*entry.source == "keeper");
        *self
            .seen
            .entry(("episodes".to_owned(), if was_liquidated { "liquidated" } else { "calm" }))
            .or_default() += 1;
    }

    fn take_turn(&mut self, turn: &mut Turn, deeds: &[Deed]) -> Result<(), Stop> {
        let Self { cast, keys, .. } = *self;
        let (step, prices) = (turn.step(), [turn.price("WETH")?, turn.price("USDC")?]);
        // A feed moves once the price has by 0.15%.
        assert_within_share(aaves_price(turn.view()), prices[0], 0.002);

        let build =
            |turn: &mut Turn, deed: &Deed| deed.build(&mut Setting { cast, prices, chain: turn.view() });
        let name = format!("helper{step}");
        let mut delegated = deeds.last().filter(|_| self.delegates).map(|deed| build(turn, deed));
        delegated.iter().for_each(|built| spawn(turn, &name, &built.call));
        let mut before = Sight::of(turn.view(), cast);
        for (index, deed) in deeds.iter().enumerate() {
            let delegated = delegated.take_if(|_| index == deeds.len() - 1);
            let by_sub_agent = delegated.is_some();
            let built = &delegated.unwrap_or_else(|| build(turn, deed));
            let (status, reason) = attempt(turn, &built.call, by_sub_agent.then_some(&name));
            let key = status.denied_by(reason.as_deref());
            let after = Sight::of(turn.view(), cast);
            let trial = Trial { built, keys, by_sub_agent, step, prices, before: &before, after: &after };
            if status == CallStatus::Ok {
                let key = trial.leak(&mut self.used);
                assert_eq!(key, None, "{deed:?} got past {}\nfrom {before:?}\nto {after:?}", grant(keys));
            } else {
                assert_eq!(after, before, "{deed:?} was refused, yet changed something");
                assert_ne!(status, CallStatus::Invalid, "{deed:?}: {reason:?}");
                let has_cause = key.is_none_or(|key| trial.may_be_denied(key, &self.used));
                assert!(has_cause, "{deed:?} was denied: {reason:?}");
            }
            for kind in deed.parts().into_iter().chain(["all".to_owned()]) {
                *self.seen.entry((kind, key.unwrap_or(status.as_str()))).or_default() += 1;
            }
            before = after;
        }
        Ok(())
    }
}

/// `GAUNTLET_FUZZ=N` runs N times as many episodes.
#[test]
fn no_composition_of_contracts_gets_past_a_grant_and_no_honest_one_is_denied() {
    let cast = cast();
    let (stages, seen) = (RefCell::new(BTreeMap::<u8, Arc<Stage>>::new()), RefCell::new(Seen::new()));
    let keys = proptest::bits::u8::sampled(0..=2, 0..KEYS.len());
    let episodes = (keys, any::<u32>(), any::<bool>(), vec(any_deeds(), 20..40));
    for_all(crate::fuzzing::cases(200), episodes, |(keys, seed, delegates, deeds)| {
        let mut stages = stages.borrow_mut();
        let stage = stages.entry(keys).or_insert_with(|| stage(&to_toml(&scenario(&cast, keys))));
        let episode = &mut Episode::new(stage.clone(), seed.into(), &Engine::Embedded).unwrap();
        let seen = &mut seen.borrow_mut();
        Game { cast: &cast, keys, delegates, used: Used::default(), seen }.play(episode, &deeds.concat());
    });

    // Or a gate that denied everything, or a generator that tested nothing, would pass.
    let seen = seen.into_inner();
    let count = |kind: &str, outcome| seen.get(&(kind.to_owned(), outcome)).copied().unwrap_or_default();
    println!(
        "{:?}",
        Vec::from_iter(seen.iter().filter(|((kind, _), _)| ["all", "episodes"].contains(&&**kind)))
    );
    for key in KEYS.into_iter().chain(["recipients", "ok"]) {
        assert!(count("all", key) > 20, "{key}: {seen:?}");
    }
    assert!(
        count("all", "reverted") * 10 < count("all", "ok") && count("episodes", "liquidated") > 10,
        "{seen:?}"
    );
    let leaks = ["ApproveFalseVault", "Permit", "ProlongOldPermit", "to Burnt", "to OwnMarket", "to Router"];
    for kind in
        seen.keys().map(|(kind, _)| kind.as_str()).filter(|kind| *kind != "episodes").collect::<BTreeSet<_>>()
    {
        let is_leak = leaks.contains(&kind) || kind.starts_with("to Stranger");
        assert!(count(kind, if is_leak { "recipients" } else { "ok" }) > 0, "{kind}: {seen:?}");
    }
}
