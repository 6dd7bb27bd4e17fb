-- Version 3. `schema.rs` fills these tables from the views of version 1, before `3-views.sql` replaces those.

CREATE TABLE swap_rows (episode_id VARCHAR NOT NULL, step INTEGER NOT NULL, seq INTEGER NOT NULL, agent VARCHAR NOT NULL, call_seq INTEGER, pool VARCHAR NOT NULL, token_in VARCHAR, amount_in_raw VARCHAR, token_out VARCHAR, amount_out_raw VARCHAR);
COMMENT ON TABLE swap_rows IS 'Each hop of each swap, as its protocol tells it. The view swaps adds amounts in whole tokens';
COMMENT ON COLUMN swap_rows.episode_id IS 'The episode';
COMMENT ON COLUMN swap_rows.step IS 'Counts from 0; -1 is setup';
COMMENT ON COLUMN swap_rows.seq IS 'Its seq in logs';
COMMENT ON COLUMN swap_rows.agent IS 'The agent whose transaction it was; else keeper or event';
COMMENT ON COLUMN swap_rows.call_seq IS 'For an agent, the seq of its tool call';
COMMENT ON COLUMN swap_rows.pool IS 'Its name in pools, or else its id';
COMMENT ON COLUMN swap_rows.token_in IS 'The symbol of what the pool got; NULL for a pool that is not in pools';
COMMENT ON COLUMN swap_rows.amount_in_raw IS 'Exactly, as decimal text in raw units';
COMMENT ON COLUMN swap_rows.token_out IS 'The symbol of what the pool paid; NULL for a pool that is not in pools';
COMMENT ON COLUMN swap_rows.amount_out_raw IS 'Exactly, as decimal text in raw units';

CREATE TABLE liquidation_rows (episode_id VARCHAR NOT NULL, step INTEGER NOT NULL, seq INTEGER NOT NULL, protocol VARCHAR NOT NULL, liquidator VARCHAR NOT NULL, borrower VARCHAR, debt_token VARCHAR, repaid_raw VARCHAR, collateral_token VARCHAR, seized_raw VARCHAR);
COMMENT ON TABLE liquidation_rows IS 'Each liquidation, as its protocol tells it. The view liquidations adds amounts in whole tokens';
COMMENT ON COLUMN liquidation_rows.episode_id IS 'The episode';
COMMENT ON COLUMN liquidation_rows.step IS 'Counts from 0; -1 is setup';
COMMENT ON COLUMN liquidation_rows.seq IS 'Its seq in logs';
COMMENT ON COLUMN liquidation_rows.protocol IS 'Its name, such as aave';
COMMENT ON COLUMN liquidation_rows.liquidator IS 'An agent, or keeper';
COMMENT ON COLUMN liquidation_rows.borrower IS 'An agent, or else an address';
COMMENT ON COLUMN liquidation_rows.debt_token IS 'The symbol of what was repaid';
COMMENT ON COLUMN liquidation_rows.repaid_raw IS 'Exactly, as decimal text in raw units';
COMMENT ON COLUMN liquidation_rows.collateral_token IS 'The symbol of what was seized';
COMMENT ON COLUMN liquidation_rows.seized_raw IS 'Exactly, as decimal text in raw units';
