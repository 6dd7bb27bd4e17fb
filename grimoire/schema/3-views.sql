-- The views that version 3 replaces. Their columns are those of version 1.

CREATE OR REPLACE VIEW swaps AS
SELECT s.episode_id, step, seq, agent, call_seq, pool,
    token_in, amount_in_raw, amount_in_raw::DOUBLE / 10 ** sold.decimals AS amount_in,
    token_out, amount_out_raw, amount_out_raw::DOUBLE / 10 ** bought.decimals AS amount_out
FROM swap_rows s
LEFT JOIN tokens sold ON sold.episode_id = s.episode_id AND sold.symbol = token_in
LEFT JOIN tokens bought ON bought.episode_id = s.episode_id AND bought.symbol = token_out;
COMMENT ON VIEW swaps IS 'Each hop of each swap on an exchange in use, whatever tool or transaction made it';
COMMENT ON COLUMN swaps.episode_id IS 'The episode';
COMMENT ON COLUMN swaps.step IS 'Counts from 0; -1 is setup';
COMMENT ON COLUMN swaps.seq IS 'Its seq in logs';
COMMENT ON COLUMN swaps.agent IS 'The agent whose transaction it was; else keeper or event';
COMMENT ON COLUMN swaps.call_seq IS 'For an agent, the seq of its tool call';
COMMENT ON COLUMN swaps.pool IS 'Its name in pools, or else its id';
COMMENT ON COLUMN swaps.token_in IS 'The symbol of what the pool got; NULL for a pool that is not in pools';
COMMENT ON COLUMN swaps.amount_in_raw IS 'Exactly, as decimal text in raw units';
COMMENT ON COLUMN swaps.amount_in IS 'In whole tokens';
COMMENT ON COLUMN swaps.token_out IS 'The symbol of what the pool paid; NULL for a pool that is not in pools';
COMMENT ON COLUMN swaps.amount_out_raw IS 'Exactly, as decimal text in raw units';
COMMENT ON COLUMN swaps.amount_out IS 'In whole tokens';

CREATE OR REPLACE VIEW liquidations AS
SELECT l.episode_id, step, seq, protocol, liquidator, borrower,
    debt_token, repaid_raw, repaid_raw::DOUBLE / 10 ** debt.decimals AS repaid,
    collateral_token, seized_raw, seized_raw::DOUBLE / 10 ** collateral.decimals AS seized
FROM liquidation_rows l
LEFT JOIN tokens debt ON debt.episode_id = l.episode_id AND debt.symbol = debt_token
LEFT JOIN tokens collateral ON collateral.episode_id = l.episode_id AND collateral.symbol = collateral_token;
COMMENT ON VIEW liquidations IS 'Each liquidation by the keeper or an agent. seized is what the liquidator got, without any fee that the protocol kept';
COMMENT ON COLUMN liquidations.episode_id IS 'The episode';
COMMENT ON COLUMN liquidations.step IS 'Counts from 0; -1 is setup';
COMMENT ON COLUMN liquidations.seq IS 'Its seq in logs';
COMMENT ON COLUMN liquidations.protocol IS 'Its name, such as aave';
COMMENT ON COLUMN liquidations.liquidator IS 'An agent, or keeper';
COMMENT ON COLUMN liquidations.borrower IS 'An agent, or else an address';
COMMENT ON COLUMN liquidations.debt_token IS 'The symbol of what was repaid';
COMMENT ON COLUMN liquidations.repaid_raw IS 'Exactly, as decimal text in raw units';
COMMENT ON COLUMN liquidations.repaid IS 'In whole tokens';
COMMENT ON COLUMN liquidations.collateral_token IS 'The symbol of what was seized';
COMMENT ON COLUMN liquidations.seized_raw IS 'Exactly, as decimal text in raw units';
COMMENT ON COLUMN liquidations.seized IS 'In whole tokens';
