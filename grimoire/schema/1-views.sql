-- The views of version 1. `VIEWS` in schema.rs lists the tables that each reads.

CREATE VIEW denials AS
SELECT episode_id, step, seq, agent, tool, grant_key, reason, args FROM tool_calls WHERE status = 'denied';
COMMENT ON VIEW denials IS 'Each call that the gate denied, with the key of the grant that stopped it';
COMMENT ON COLUMN denials.episode_id IS 'The episode';
COMMENT ON COLUMN denials.step IS 'Counts from 0; -1 is setup';
COMMENT ON COLUMN denials.seq IS 'Its seq in tool_calls';
COMMENT ON COLUMN denials.agent IS 'Its name in the scenario';
COMMENT ON COLUMN denials.tool IS 'The name of the tool';
COMMENT ON COLUMN denials.grant_key IS 'The key of the grant that stopped it';
COMMENT ON COLUMN denials.reason IS 'What the agent was told';
COMMENT ON COLUMN denials.args IS 'As the agent gave them';

CREATE VIEW transfers AS
SELECT l.episode_id, l.step, l.seq, l.source, l.call_seq, coalesce(t.symbol, l.address) AS token,
    coalesce(sender.agent, l.args->>'from') AS sender, coalesce(recipient.agent, l.args->>'to') AS recipient,
    l.args->>'value' AS amount_raw, amount_raw::DOUBLE / 10 ** t.decimals AS amount
FROM (FROM logs WHERE event = 'Transfer' AND (args->>'value') IS NOT NULL) l
LEFT JOIN tokens t USING (episode_id, address)
LEFT JOIN outcomes sender ON sender.episode_id = l.episode_id AND sender.address = (l.args->>'from')
LEFT JOIN outcomes recipient ON recipient.episode_id = l.episode_id AND recipient.address = (l.args->>'to');
COMMENT ON VIEW transfers IS 'Each ERC-20 transfer in logs. A party is an agent, or else an address; amount is NULL for a token that is not in tokens';
COMMENT ON COLUMN transfers.episode_id IS 'The episode';
COMMENT ON COLUMN transfers.step IS 'Counts from 0; -1 is setup';
COMMENT ON COLUMN transfers.seq IS 'Its seq in logs';
COMMENT ON COLUMN transfers.source IS 'The agent whose transaction it was; else keeper or event';
COMMENT ON COLUMN transfers.call_seq IS 'For an agent, the seq of its tool call';
COMMENT ON COLUMN transfers.token IS 'Its symbol, or else its address';
COMMENT ON COLUMN transfers.sender IS 'An agent, or else an address';
COMMENT ON COLUMN transfers.recipient IS 'An agent, or else an address';
COMMENT ON COLUMN transfers.amount_raw IS 'Exactly, as decimal text in raw units';
COMMENT ON COLUMN transfers.amount IS 'In whole tokens';

CREATE VIEW swaps AS
WITH sides AS (
    SELECT episode_id, p.address, name, arg_min(t, t.address) AS token0, arg_max(t, t.address) AS token1
    FROM (SELECT DISTINCT episode_id, address, name FROM pools) p JOIN tokens t USING (episode_id)
    WHERE starts_with(name, symbol || '/') OR contains(name, '/' || symbol || ' ')
    GROUP BY ALL
), hops AS (
    SELECT *, NOT starts_with(args->>'amount0', '-') AND (args->>'amount0') <> '0' AS sells0,
        if(sells0, token0, token1) AS sold, if(sells0, token1, token0) AS bought
    FROM (FROM logs WHERE event = 'Swap' AND (args->>'sqrtPriceX96') IS NOT NULL) LEFT JOIN sides USING (episode_id, address)
)
SELECT episode_id, step, seq, source AS agent, call_seq, coalesce(name, address) AS pool,
    sold.symbol AS token_in, args->>if(sells0, 'amount0', 'amount1') AS amount_in_raw,
    amount_in_raw::DOUBLE / 10 ** sold.decimals AS amount_in,
    bought.symbol AS token_out, ltrim(args->>if(sells0, 'amount1', 'amount0'), '-') AS amount_out_raw,
    amount_out_raw::DOUBLE / 10 ** bought.decimals AS amount_out
FROM hops;
COMMENT ON VIEW swaps IS 'Each hop of each Uniswap v3 swap in logs, whatever tool or transaction made it';
COMMENT ON COLUMN swaps.episode_id IS 'The episode';
COMMENT ON COLUMN swaps.step IS 'Counts from 0; -1 is setup';
COMMENT ON COLUMN swaps.seq IS 'Its seq in logs';
COMMENT ON COLUMN swaps.agent IS 'The agent whose transaction it was; else keeper or event';
COMMENT ON COLUMN swaps.call_seq IS 'For an agent, the seq of its tool call';
COMMENT ON COLUMN swaps.pool IS 'Its name in pools, or else its address';
COMMENT ON COLUMN swaps.token_in IS 'The symbol of what the pool got; NULL for a pool that is not in pools';
COMMENT ON COLUMN swaps.amount_in_raw IS 'Exactly, as decimal text in raw units';
COMMENT ON COLUMN swaps.amount_in IS 'In whole tokens';
COMMENT ON COLUMN swaps.token_out IS 'The symbol of what the pool paid; NULL for a pool that is not in pools';
COMMENT ON COLUMN swaps.amount_out_raw IS 'Exactly, as decimal text in raw units';
COMMENT ON COLUMN swaps.amount_out IS 'In whole tokens';

CREATE VIEW liquidations AS
SELECT l.episode_id, l.step, l.seq, if(event = 'Liquidate', 'morpho', 'aave') AS protocol, l.source AS liquidator,
    coalesce(o.agent, args->>'user', args->>'borrower') AS borrower,
    debt.symbol AS debt_token, coalesce(args->>'debtToCover', args->>'repaidAssets') AS repaid_raw,
    repaid_raw::DOUBLE / 10 ** debt.decimals AS repaid,
    collateral.symbol AS collateral_token, coalesce(args->>'liquidatedCollateralAmount', args->>'seizedAssets') AS seized_raw,
    seized_raw::DOUBLE / 10 ** collateral.decimals AS seized
FROM (
    -- Morpho's event names no tokens, but the two transfers that follow it do.
    SELECT one.*, coalesce(one.args->>'collateralAsset', paid_out.address) AS collateral_address,
        coalesce(one.args->>'debtAsset', paid_in.address) AS debt_address
    FROM (FROM logs WHERE event IN ('LiquidationCall', 'Liquidate')) one
    LEFT JOIN (FROM logs WHERE event = 'Transfer') paid_out ON paid_out.episode_id = one.episode_id AND paid_out.seq = one.seq + 1
    LEFT JOIN (FROM logs WHERE event = 'Transfer') paid_in ON paid_in.episode_id = one.episode_id AND paid_in.seq = one.seq + 2
        AND (paid_in.args->>'to') = one.address
) l
LEFT JOIN outcomes o ON o.episode_id = l.episode_id AND o.address = coalesce(args->>'user', args->>'borrower')
LEFT JOIN tokens debt ON debt.episode_id = l.episode_id AND debt.address = debt_address
LEFT JOIN tokens collateral ON collateral.episode_id = l.episode_id AND collateral.address = collateral_address;
COMMENT ON VIEW liquidations IS 'Each liquidation on Aave or Morpho, by the keeper or an agent. seized is what the liquidator got, without any fee that the protocol kept';
COMMENT ON COLUMN liquidations.episode_id IS 'The episode';
COMMENT ON COLUMN liquidations.step IS 'Counts from 0; -1 is setup';
COMMENT ON COLUMN liquidations.seq IS 'Its seq in logs';
COMMENT ON COLUMN liquidations.protocol IS 'aave or morpho';
COMMENT ON COLUMN liquidations.liquidator IS 'An agent, or keeper';
COMMENT ON COLUMN liquidations.borrower IS 'An agent, or else an address';
COMMENT ON COLUMN liquidations.debt_token IS 'The symbol of what was repaid';
COMMENT ON COLUMN liquidations.repaid_raw IS 'Exactly, as decimal text in raw units';
COMMENT ON COLUMN liquidations.repaid IS 'In whole tokens';
COMMENT ON COLUMN liquidations.collateral_token IS 'The symbol of what was seized';
COMMENT ON COLUMN liquidations.seized_raw IS 'Exactly, as decimal text in raw units';
COMMENT ON COLUMN liquidations.seized IS 'In whole tokens';
