-- Version 5.

CREATE TABLE extremes (episode_id VARCHAR NOT NULL, step INTEGER NOT NULL, token VARCHAR NOT NULL, low DOUBLE NOT NULL, high DOUBLE NOT NULL);
COMMENT ON TABLE extremes IS 'The low and high of each token that moves by itself, from the step before to each step, where within_step is extremes';
COMMENT ON COLUMN extremes.episode_id IS 'The episode';
COMMENT ON COLUMN extremes.step IS 'Counts from 1';
COMMENT ON COLUMN extremes.token IS 'Its symbol';
COMMENT ON COLUMN extremes.low IS 'In dollars';
COMMENT ON COLUMN extremes.high IS 'In dollars';

CREATE TABLE histories (episode_id VARCHAR NOT NULL, step INTEGER NOT NULL, token VARCHAR NOT NULL, model VARCHAR NOT NULL, source VARCHAR NOT NULL, starts TIMESTAMP NOT NULL, ends TIMESTAMP NOT NULL, price DOUBLE NOT NULL, scale DOUBLE NOT NULL);
COMMENT ON TABLE histories IS 'Each stretch of real prices that an episode met';
COMMENT ON COLUMN histories.episode_id IS 'The episode';
COMMENT ON COLUMN histories.step IS 'The first step in it';
COMMENT ON COLUMN histories.token IS 'Its symbol';
COMMENT ON COLUMN histories.model IS 'file, bootstrap or chain';
COMMENT ON COLUMN histories.source IS 'The file, or the pool';
COMMENT ON COLUMN histories.starts IS 'The history''s own time at that step';
COMMENT ON COLUMN histories.ends IS 'Its own time at the end of the stretch';
COMMENT ON COLUMN histories.price IS 'Its own price at that step';
COMMENT ON COLUMN histories.scale IS 'The episode''s price over that one: 1 if it is not scaled';

CREATE TABLE liquidity (episode_id VARCHAR NOT NULL, agent VARCHAR NOT NULL, position VARCHAR NOT NULL, pool VARCHAR, first_step INTEGER NOT NULL, seconds_open DOUBLE NOT NULL, seconds_in_range DOUBLE, fees_usd DOUBLE NOT NULL, lvr_usd DOUBLE NOT NULL, volume_usd DOUBLE, break_even_volume_usd DOUBLE);
COMMENT ON TABLE liquidity IS 'Each position that an agent had in a pool, over all of its life';
COMMENT ON COLUMN liquidity.episode_id IS 'The episode';
COMMENT ON COLUMN liquidity.agent IS 'Its name';
COMMENT ON COLUMN liquidity.position IS 'As in holdings';
COMMENT ON COLUMN liquidity.pool IS 'Its name; NULL if its exchange does not tell';
COMMENT ON COLUMN liquidity.first_step IS 'The first step at whose end it was open';
COMMENT ON COLUMN liquidity.seconds_open IS 'For how long it was open';
COMMENT ON COLUMN liquidity.seconds_in_range IS 'For how much of that the price was in its range';
COMMENT ON COLUMN liquidity.fees_usd IS 'What it earned, each fee at the price of its step';
COMMENT ON COLUMN liquidity.lvr_usd IS 'Its loss versus rebalancing: against making its trades at the reference prices. A loss is positive';
COMMENT ON COLUMN liquidity.volume_usd IS 'What others traded in its pool meanwhile; NULL if the scenario gives none';
COMMENT ON COLUMN liquidity.break_even_volume_usd IS 'The dollars a day at which its fees would have equalled that loss';

CREATE TABLE performance (episode_id VARCHAR NOT NULL, agent VARCHAR NOT NULL, yearly_return DOUBLE, sharpe DOUBLE, exposure DOUBLE);
COMMENT ON TABLE performance IS 'Each agent''s result, in the measures by which strategies are compared';
COMMENT ON COLUMN performance.episode_id IS 'The episode';
COMMENT ON COLUMN performance.agent IS 'Its name';
COMMENT ON COLUMN performance.yearly_return IS 'Its PnL as a share of its opening worth, for a year, not compounded: 0.05 is 5%';
COMMENT ON COLUMN performance.sharpe IS 'The mean of its steps'' returns over their standard deviation, for a year, with no risk-free rate';
COMMENT ON COLUMN performance.exposure IS 'The mean share of its net worth that was long or short in tokens that are not dollars';
