-- Version 4.

CREATE TABLE rates (episode_id VARCHAR NOT NULL, step INTEGER NOT NULL, protocol VARCHAR NOT NULL, market VARCHAR NOT NULL, token VARCHAR NOT NULL, supply_rate DOUBLE NOT NULL, borrow_rate DOUBLE NOT NULL, use DOUBLE NOT NULL);
COMMENT ON TABLE rates IS 'What each reserve or market of each lender pays and charges at the end of each step';
COMMENT ON COLUMN rates.episode_id IS 'The episode';
COMMENT ON COLUMN rates.step IS 'Counts from 0';
COMMENT ON COLUMN rates.protocol IS 'Its name, such as aave';
COMMENT ON COLUMN rates.market IS 'The symbol of a reserve, or a market such as WETH/USDC';
COMMENT ON COLUMN rates.token IS 'The symbol of what is lent';
COMMENT ON COLUMN rates.supply_rate IS 'What suppliers earn in a year, before compounding: 0.05 is 5%';
COMMENT ON COLUMN rates.borrow_rate IS 'What borrowers pay, likewise';
COMMENT ON COLUMN rates.use IS 'The share of what is supplied that is lent out, from 0 to 1';
