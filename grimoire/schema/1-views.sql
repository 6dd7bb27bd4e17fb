-- The views of version 1. `VIEWS` in schema.rs lists the tables that each reads.

CREATE VIEW denials AS
SELECT episode_id, step, seq, agent, tool, grant_key, reason, args FROM tool_calls WHERE status = 'denied';
COMMENT ON VIEW denials IS 'Each call that the gate denied, with the key of the grant that stopped it';

CREATE VIEW transfers AS
SELECT l.episode_id, l.step, l.seq, l.source, l.call_seq, coalesce(t.symbol, l.address) AS token,
    coalesce(sender.agent, l.args->>'from') AS sender, coalesce(recipient.agent, l.args->>'to') AS recipient,
    l.args->>'value' AS amount_raw, amount_raw::DOUBLE / 10 ** t.decimals AS amount
FROM (FROM logs WHERE event = 'Transfer' AND (args->>'value') IS NOT NULL) l
LEFT JOIN tokens t USING (episode_id, address)
LEFT JOIN outcomes sender ON sender.episode_id = l.episode_id AND sender.address = (l.args->>'from')
LEFT JOIN outcomes recipient ON recipient.episode_id = l.episode_id AND recipient.address = (l.args->>'to');
COMMENT ON VIEW transfers IS 'Each ERC-20 transfer in logs. A party is an agent, or else an address; amount is NULL for a token that is not in tokens';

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
