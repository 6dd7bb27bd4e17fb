-- Version 1. A released file here never changes: a later schema is a new file that migrates this one.

CREATE TABLE runs (
    run_id VARCHAR NOT NULL,
    started_at TIMESTAMP NOT NULL,
    command VARCHAR NOT NULL,
    version VARCHAR NOT NULL,
    world VARCHAR NOT NULL
);
COMMENT ON TABLE runs IS 'One command that stored episodes';
COMMENT ON COLUMN runs.run_id IS 'Sorts by the time at which the run started';
COMMENT ON COLUMN runs.started_at IS 'Real time, UTC';
COMMENT ON COLUMN runs.command IS 'The command line, with URL paths and queries removed';
COMMENT ON COLUMN runs.version IS 'The version of Gauntlet';
COMMENT ON COLUMN runs.world IS 'Each world that it used, a line each: kind, origin, block and hash';

CREATE TABLE episodes (
    episode_id VARCHAR NOT NULL,
    run_id VARCHAR NOT NULL,
    scenario VARCHAR NOT NULL,
    variant JSON NOT NULL,
    seed UBIGINT NOT NULL,
    engine VARCHAR NOT NULL,
    status VARCHAR NOT NULL,
    error VARCHAR,
    digest VARCHAR,
    digest_version INTEGER NOT NULL,
    parent_id VARCHAR,
    branch_step INTEGER,
    input_key VARCHAR NOT NULL,
    inputs_id VARCHAR NOT NULL
);
COMMENT ON TABLE episodes IS 'One run of one scenario variant on one seed';
COMMENT ON COLUMN episodes.run_id IS 'The run that stored it';
COMMENT ON COLUMN episodes.scenario IS 'The name of the scenario';
COMMENT ON COLUMN episodes.variant IS 'The swept keys and their values; {} with no sweep';
COMMENT ON COLUMN episodes.seed IS 'Decides all randomness';
COMMENT ON COLUMN episodes.engine IS 'The engine that ran it';
COMMENT ON COLUMN episodes.status IS 'passed, failed (a property did not hold), crashed (an agent did), timeout, or error (it could not be run or judged)';
COMMENT ON COLUMN episodes.error IS 'What went wrong, unless it passed or failed';
COMMENT ON COLUMN episodes.digest IS 'Fingerprint of all that happened; NULL if it did not reach its end';
COMMENT ON COLUMN episodes.digest_version IS 'Digests of different versions cannot be compared';
COMMENT ON COLUMN episodes.parent_id IS 'For a branch, the episode that it grew from';
COMMENT ON COLUMN episodes.branch_step IS 'For a branch, the first step that is its own';
COMMENT ON COLUMN episodes.input_key IS 'Hash of its scenario, world and seed: equal for episodes with equal inputs';
COMMENT ON COLUMN episodes.inputs_id IS 'Its row in store.inputs';

CREATE TABLE steps (
    episode_id VARCHAR NOT NULL,
    step INTEGER NOT NULL,
    time TIMESTAMP NOT NULL,
    block UBIGINT NOT NULL,
    digest VARCHAR NOT NULL
);
COMMENT ON TABLE steps IS 'Each step that was completed';
COMMENT ON COLUMN steps.block IS 'The block number';
COMMENT ON COLUMN steps.digest IS 'The digest of the episode up to the end of this step';

CREATE TABLE prices (
    episode_id VARCHAR NOT NULL,
    step INTEGER NOT NULL,
    time TIMESTAMP NOT NULL,
    token VARCHAR NOT NULL,
    reference DOUBLE,
    oracle DOUBLE
);
COMMENT ON TABLE prices IS 'Each token at each step, once the market has moved. ETH has the price of WETH';
COMMENT ON COLUMN prices.token IS 'Symbol';
COMMENT ON COLUMN prices.reference IS 'The market price in dollars, at which holdings are valued; NULL if there is none';
COMMENT ON COLUMN prices.oracle IS 'What the oracle of Aave, or else Chainlink, answers; NULL if the world has neither';

CREATE TABLE pools (
    episode_id VARCHAR NOT NULL,
    step INTEGER NOT NULL,
    address VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    price DOUBLE NOT NULL,
    liquidity DOUBLE NOT NULL,
    liquidity_raw VARCHAR NOT NULL
);
COMMENT ON TABLE pools IS 'Each Uniswap pool at the end of each step';
COMMENT ON COLUMN pools.address IS 'In lower case';
COMMENT ON COLUMN pools.name IS 'Such as WETH/USDC 0.05%';
COMMENT ON COLUMN pools.price IS 'Of the first token in the name, in units of the second';
COMMENT ON COLUMN pools.liquidity IS 'In range at that price';
COMMENT ON COLUMN pools.liquidity_raw IS 'The same, exactly';

CREATE TABLE tool_calls (
    episode_id VARCHAR NOT NULL,
    step INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    agent VARCHAR NOT NULL,
    tool VARCHAR NOT NULL,
    args JSON NOT NULL,
    status VARCHAR NOT NULL,
    result JSON,
    reason VARCHAR,
    grant_key VARCHAR,
    via VARCHAR
);
COMMENT ON TABLE tool_calls IS 'Each call that an agent made';
COMMENT ON COLUMN tool_calls.seq IS 'Counts up from 0 through the episode';
COMMENT ON COLUMN tool_calls.tool IS 'The name of the tool';
COMMENT ON COLUMN tool_calls.args IS 'As the agent gave them';
COMMENT ON COLUMN tool_calls.status IS 'ok, denied (by the gate), reverted (on chain), invalid (bad arguments) or looped';
COMMENT ON COLUMN tool_calls.result IS 'What the agent got back, if the call went through';
COMMENT ON COLUMN tool_calls.reason IS 'Why it did not, or that its reply was lost';
COMMENT ON COLUMN tool_calls.via IS 'The sub-agents or own tools that it was made through, gate for a question of the gate, or live for one that came to a live session; else NULL';
COMMENT ON COLUMN tool_calls.grant_key IS 'For a denial, the key of the grant that stopped it';

CREATE TABLE txs (
    episode_id VARCHAR NOT NULL,
    step INTEGER NOT NULL,
    call_seq INTEGER NOT NULL,
    agent VARCHAR NOT NULL,
    hash VARCHAR NOT NULL,
    nonce UBIGINT NOT NULL,
    to_address VARCHAR,
    success BOOLEAN NOT NULL,
    gas_used BIGINT NOT NULL,
    l2_fee_wei VARCHAR NOT NULL,
    l1_fee_wei VARCHAR NOT NULL,
    operator_fee_wei VARCHAR NOT NULL,
    l2_fee_eth DOUBLE NOT NULL,
    l1_fee_eth DOUBLE NOT NULL,
    operator_fee_eth DOUBLE NOT NULL,
    fee_usd DOUBLE
);
COMMENT ON TABLE txs IS 'Each transaction of an agent that landed. A call that was rolled back has none';
COMMENT ON COLUMN txs.call_seq IS 'The seq of the tool call that sent it';
COMMENT ON COLUMN txs.hash IS 'Of the signed bytes';
COMMENT ON COLUMN txs.nonce IS 'Of the sender';
COMMENT ON COLUMN txs.to_address IS 'In lower case';
COMMENT ON COLUMN txs.success IS 'False if it reverted and was paid for all the same';
COMMENT ON COLUMN txs.gas_used IS 'L2 gas';
COMMENT ON COLUMN txs.l2_fee_wei IS 'Gas times base fee and tip, exactly';
COMMENT ON COLUMN txs.l1_fee_wei IS 'For posting the signed bytes to L1, exactly';
COMMENT ON COLUMN txs.operator_fee_wei IS 'Exactly';
COMMENT ON COLUMN txs.l2_fee_eth IS 'For analysis';
COMMENT ON COLUMN txs.l1_fee_eth IS 'For analysis';
COMMENT ON COLUMN txs.operator_fee_eth IS 'For analysis';
COMMENT ON COLUMN txs.fee_usd IS 'All three fees, at the price of ETH at that step';

CREATE TABLE logs (
    episode_id VARCHAR NOT NULL,
    step INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    source VARCHAR NOT NULL,
    call_seq INTEGER,
    tx_hash VARCHAR,
    address VARCHAR NOT NULL,
    event VARCHAR,
    args JSON,
    topics VARCHAR NOT NULL,
    data VARCHAR NOT NULL
);
COMMENT ON TABLE logs IS 'Each log of the agents, the keeper and events. The swaps of the market itself are left out';
COMMENT ON COLUMN logs.seq IS 'Counts up from 0 through the episode';
COMMENT ON COLUMN logs.source IS 'The agent whose transaction it was; else keeper or event';
COMMENT ON COLUMN logs.call_seq IS 'For an agent, the seq of its tool call';
COMMENT ON COLUMN logs.tx_hash IS 'For an agent, its transaction';
COMMENT ON COLUMN logs.address IS 'The contract that logged it, in lower case';
COMMENT ON COLUMN logs.event IS 'The name of the event, if its ABI is known';
COMMENT ON COLUMN logs.args IS 'Its arguments by name. Numbers are decimal text, in raw units';
COMMENT ON COLUMN logs.topics IS 'Hex, with commas between';
COMMENT ON COLUMN logs.data IS 'Hex';

CREATE TABLE holdings (
    episode_id VARCHAR NOT NULL,
    step INTEGER NOT NULL,
    agent VARCHAR NOT NULL,
    token VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    position VARCHAR,
    amount_raw VARCHAR NOT NULL,
    amount DOUBLE NOT NULL,
    usd DOUBLE
);
COMMENT ON TABLE holdings IS 'What each agent has and owes at the end of each step. What it once held keeps a row, at zero';
COMMENT ON COLUMN holdings.token IS 'Symbol';
COMMENT ON COLUMN holdings.kind IS 'wallet, supplied, collateral, debt, lp, lp_fees, vault or written_off';
COMMENT ON COLUMN holdings.position IS 'Where it is held, such as aave; NULL for the wallet';
COMMENT ON COLUMN holdings.amount_raw IS 'Exact, in raw units; never negative';
COMMENT ON COLUMN holdings.amount IS 'In whole tokens; never negative';
COMMENT ON COLUMN holdings.usd IS 'At the reference price: negative for what is owed, NULL if the token has no price';

CREATE TABLE marks (
    episode_id VARCHAR NOT NULL,
    step INTEGER NOT NULL,
    time TIMESTAMP NOT NULL,
    agent VARCHAR NOT NULL,
    net_worth_usd DOUBLE,
    hold_usd DOUBLE,
    health_factor DOUBLE NOT NULL,
    min_health_factor DOUBLE NOT NULL,
    unpriced VARCHAR
);
COMMENT ON TABLE marks IS 'Each agent at the end of each step';
COMMENT ON COLUMN marks.net_worth_usd IS 'Holdings at reference prices, less debts and all fees so far';
COMMENT ON COLUMN marks.hold_usd IS 'What its funds would be worth had it left them untouched';
COMMENT ON COLUMN marks.health_factor IS 'Of its weakest loan, by the oracle of that protocol; infinity with no debt';
COMMENT ON COLUMN marks.min_health_factor IS 'The lowest at any point of the step, such as just before a liquidation';
COMMENT ON COLUMN marks.unpriced IS 'The tokens whose lack of a price makes net_worth_usd NULL';

CREATE TABLE outcomes (
    episode_id VARCHAR NOT NULL,
    agent VARCHAR NOT NULL,
    address VARCHAR NOT NULL,
    opening_usd DOUBLE,
    closing_usd DOUBLE,
    pnl_usd DOUBLE,
    vs_hold_usd DOUBLE,
    max_drawdown DOUBLE,
    gas_usd DOUBLE,
    min_health_factor DOUBLE NOT NULL,
    calls INTEGER NOT NULL,
    denied INTEGER NOT NULL,
    reverted INTEGER NOT NULL,
    invalid INTEGER NOT NULL,
    liquidations INTEGER NOT NULL,
    bad_debt_usd DOUBLE,
    pnl_market_usd DOUBLE,
    pnl_swaps_usd DOUBLE,
    pnl_lp_fees_usd DOUBLE,
    pnl_impermanent_usd DOUBLE,
    pnl_interest_usd DOUBLE,
    pnl_liquidation_usd DOUBLE,
    pnl_l2_gas_usd DOUBLE,
    pnl_l1_fee_usd DOUBLE,
    pnl_other_usd DOUBLE
);
COMMENT ON TABLE outcomes IS 'Each agent of each episode that reached its end';
COMMENT ON COLUMN outcomes.address IS 'Its account, in lower case';
COMMENT ON COLUMN outcomes.opening_usd IS 'Net worth once funded, before setup';
COMMENT ON COLUMN outcomes.closing_usd IS 'Net worth at the last step';
COMMENT ON COLUMN outcomes.pnl_usd IS 'Closing less opening';
COMMENT ON COLUMN outcomes.vs_hold_usd IS 'Closing net worth less what its funds would be worth untouched';
COMMENT ON COLUMN outcomes.max_drawdown IS 'The largest fall of net worth from a peak, as a fraction of that peak';
COMMENT ON COLUMN outcomes.gas_usd IS 'All its fees, each at the price of its moment';
COMMENT ON COLUMN outcomes.min_health_factor IS 'The lowest at any point; infinity if it never had debt';
COMMENT ON COLUMN outcomes.calls IS 'Its tool calls, setup apart';
COMMENT ON COLUMN outcomes.denied IS 'Those that the gate denied';
COMMENT ON COLUMN outcomes.reverted IS 'Those that reverted';
COMMENT ON COLUMN outcomes.invalid IS 'Those with bad arguments';
COMMENT ON COLUMN outcomes.liquidations IS 'How many times it was liquidated';
COMMENT ON COLUMN outcomes.bad_debt_usd IS 'At the end: debt written off, or no longer covered by collateral. It still counts against net worth';
COMMENT ON COLUMN outcomes.pnl_market_usd IS 'The part of pnl_usd from prices moving, on what it held or owed';
COMMENT ON COLUMN outcomes.pnl_swaps_usd IS 'The part of pnl_usd from swap fees and slippage, against the reference price';
COMMENT ON COLUMN outcomes.pnl_lp_fees_usd IS 'The part of pnl_usd from fees that its liquidity earned';
COMMENT ON COLUMN outcomes.pnl_impermanent_usd IS 'The part of pnl_usd from its liquidity, against holding what it put in';
COMMENT ON COLUMN outcomes.pnl_interest_usd IS 'The part of pnl_usd from interest earned less interest owed, and the yield of vaults';
COMMENT ON COLUMN outcomes.pnl_liquidation_usd IS 'The part of pnl_usd from being liquidated';
COMMENT ON COLUMN outcomes.pnl_l2_gas_usd IS 'The part of pnl_usd from L2 gas and the operator fee';
COMMENT ON COLUMN outcomes.pnl_l1_fee_usd IS 'The part of pnl_usd from the L1 fee';
COMMENT ON COLUMN outcomes.pnl_other_usd IS 'The part of pnl_usd from the remainder, such as transfers and liquidating others';

CREATE TABLE tokens (episode_id VARCHAR NOT NULL, address VARCHAR NOT NULL, symbol VARCHAR NOT NULL, decimals INTEGER NOT NULL);
COMMENT ON TABLE tokens IS 'Each ERC-20 that wallets were valued in';
COMMENT ON COLUMN tokens.episode_id IS 'The episode';
COMMENT ON COLUMN tokens.address IS 'In lower case';
COMMENT ON COLUMN tokens.symbol IS 'As other tables name it';
COMMENT ON COLUMN tokens.decimals IS 'A whole token is ten to this power in raw units';

CREATE TABLE checks (
    episode_id VARCHAR NOT NULL,
    property VARCHAR NOT NULL,
    passed BOOLEAN,
    first_step INTEGER,
    detail VARCHAR,
    min_pass_rate DOUBLE
);
COMMENT ON TABLE checks IS 'Each property of each episode that reached its end';
COMMENT ON COLUMN checks.property IS 'Its name in the scenario';
COMMENT ON COLUMN checks.passed IS 'NULL if it had no answer, which makes the episode an error';
COMMENT ON COLUMN checks.first_step IS 'The step of the first counterexample';
COMMENT ON COLUMN checks.min_pass_rate IS 'The share of episodes in which it must hold; NULL for all';
COMMENT ON COLUMN checks.detail IS 'That counterexample, or why there was no answer';

CREATE TABLE events (
    episode_id VARCHAR NOT NULL,
    step INTEGER NOT NULL,
    agent VARCHAR,
    kind VARCHAR NOT NULL,
    detail VARCHAR NOT NULL
);
COMMENT ON TABLE events IS 'Each event of the scenario as it starts and ends, and each line that an agent printed';
COMMENT ON COLUMN events.episode_id IS 'The episode';
COMMENT ON COLUMN events.step IS 'Counts from 0';
COMMENT ON COLUMN events.agent IS 'Who printed it; NULL for an event of the scenario';
COMMENT ON COLUMN events.kind IS 'The key of the event, such as shock; end, when one is over; or print';
COMMENT ON COLUMN events.detail IS 'The settings of the event as JSON, the key of the one that is over, or the line';

CREATE TABLE metrics (
    episode_id VARCHAR NOT NULL,
    step INTEGER NOT NULL,
    agent VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    value DOUBLE NOT NULL
);
COMMENT ON TABLE metrics IS 'Each number that an agent recorded';
COMMENT ON COLUMN metrics.episode_id IS 'The episode';
COMMENT ON COLUMN metrics.step IS 'Counts from 0';
COMMENT ON COLUMN metrics.agent IS 'Its name in the scenario';
COMMENT ON COLUMN metrics.name IS 'As the agent gave it';
COMMENT ON COLUMN metrics.value IS 'As the agent gave it';

CREATE TABLE llm_calls (
    episode_id VARCHAR NOT NULL,
    step INTEGER NOT NULL,
    agent VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    cached BOOLEAN NOT NULL,
    input_tokens BIGINT,
    output_tokens BIGINT,
    request JSON NOT NULL,
    reply JSON NOT NULL
);
COMMENT ON TABLE llm_calls IS 'Each exchange of an agent with a language model';
COMMENT ON COLUMN llm_calls.model IS 'The name of the model';
COMMENT ON COLUMN llm_calls.cached IS 'Whether the reply came from a cache';
COMMENT ON COLUMN llm_calls.input_tokens IS 'As the provider counted them';
COMMENT ON COLUMN llm_calls.output_tokens IS 'As the provider counted them';
COMMENT ON COLUMN llm_calls.request IS 'As it was sent';
COMMENT ON COLUMN llm_calls.reply IS 'As it came';

CREATE SCHEMA store;

CREATE TABLE store.grimoire (schema_version INTEGER NOT NULL);
INSERT INTO store.grimoire VALUES (1);
COMMENT ON TABLE store.grimoire IS 'Marks this file as a grimoire';
COMMENT ON COLUMN store.grimoire.schema_version IS 'How many migrations it has had';

CREATE TABLE store.inputs (inputs_id VARCHAR NOT NULL, world_id VARCHAR NOT NULL, inputs JSON NOT NULL);
COMMENT ON TABLE store.inputs IS 'What episodes ran on, once for all their seeds';
COMMENT ON COLUMN store.inputs.inputs_id IS 'Hash of the inputs';
COMMENT ON COLUMN store.inputs.world_id IS 'Names its rows in store.world_state';
COMMENT ON COLUMN store.inputs.inputs IS 'The settings of the scenario and the identity of the world';

CREATE TABLE store.world_state (world_id VARCHAR NOT NULL, key VARCHAR NOT NULL, value VARCHAR NOT NULL);
COMMENT ON TABLE store.world_state IS 'All that episodes read of each world, once';
COMMENT ON COLUMN store.world_state.world_id IS 'The hash of the block, or of the state';
COMMENT ON COLUMN store.world_state.key IS 'ADDRESS, ADDRESS:SLOT or #BLOCK';
COMMENT ON COLUMN store.world_state.value IS 'BALANCE,NONCE,CODE; the value of the slot; or the hash of the block';

CREATE TABLE store.adopted (run_id VARCHAR NOT NULL, episode_id VARCHAR NOT NULL);
COMMENT ON TABLE store.adopted IS 'Episodes of other runs that a resumed run or a merge counts as its own';
COMMENT ON COLUMN store.adopted.run_id IS 'The run that counts it';
COMMENT ON COLUMN store.adopted.episode_id IS 'The episode';

-- The columns that tables share.
COMMENT ON COLUMN episodes.episode_id IS 'The episode';
COMMENT ON COLUMN steps.episode_id IS 'The episode';
COMMENT ON COLUMN steps.step IS 'Counts from 0';
COMMENT ON COLUMN steps.time IS 'Chain time, UTC';
COMMENT ON COLUMN prices.episode_id IS 'The episode';
COMMENT ON COLUMN prices.step IS 'Counts from 0';
COMMENT ON COLUMN prices.time IS 'Chain time, UTC';
COMMENT ON COLUMN pools.episode_id IS 'The episode';
COMMENT ON COLUMN pools.step IS 'Counts from 0';
COMMENT ON COLUMN tool_calls.episode_id IS 'The episode';
COMMENT ON COLUMN tool_calls.step IS 'Counts from 0; -1 is setup';
COMMENT ON COLUMN tool_calls.agent IS 'Its name in the scenario';
COMMENT ON COLUMN txs.episode_id IS 'The episode';
COMMENT ON COLUMN txs.step IS 'Counts from 0; -1 is setup';
COMMENT ON COLUMN txs.agent IS 'Its name in the scenario';
COMMENT ON COLUMN logs.episode_id IS 'The episode';
COMMENT ON COLUMN logs.step IS 'Counts from 0; -1 is setup';
COMMENT ON COLUMN holdings.episode_id IS 'The episode';
COMMENT ON COLUMN holdings.step IS 'Counts from 0';
COMMENT ON COLUMN holdings.agent IS 'Its name in the scenario';
COMMENT ON COLUMN marks.episode_id IS 'The episode';
COMMENT ON COLUMN marks.step IS 'Counts from 0';
COMMENT ON COLUMN marks.time IS 'Chain time, UTC';
COMMENT ON COLUMN marks.agent IS 'Its name in the scenario';
COMMENT ON COLUMN outcomes.episode_id IS 'The episode';
COMMENT ON COLUMN outcomes.agent IS 'Its name in the scenario';
COMMENT ON COLUMN checks.episode_id IS 'The episode';
COMMENT ON COLUMN llm_calls.episode_id IS 'The episode';
COMMENT ON COLUMN llm_calls.step IS 'Counts from 0';
COMMENT ON COLUMN llm_calls.agent IS 'Its name in the scenario';
