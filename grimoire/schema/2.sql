-- Version 2.

CREATE TABLE caveats (episode_id VARCHAR NOT NULL, kind VARCHAR NOT NULL, step INTEGER NOT NULL, detail VARCHAR NOT NULL);
COMMENT ON TABLE caveats IS 'Each place where an episode could not follow Base, so that its verdict may not hold there';
COMMENT ON COLUMN caveats.episode_id IS 'The episode';
COMMENT ON COLUMN caveats.kind IS 'Such as pool_off_price or no_price_path';
COMMENT ON COLUMN caveats.step IS 'The first step at which it was so; -1 is setup';
COMMENT ON COLUMN caveats.detail IS 'What it is about, and why';

CREATE TABLE plans (run_id VARCHAR NOT NULL, scenario VARCHAR NOT NULL, inputs_id VARCHAR NOT NULL, episodes UBIGINT NOT NULL, in_all_shards UBIGINT NOT NULL);
COMMENT ON TABLE plans IS 'What each run set out to do, a row for each variant, so that a report can tell what is missing';
COMMENT ON COLUMN plans.run_id IS 'The run';
COMMENT ON COLUMN plans.scenario IS 'The name of the scenario';
COMMENT ON COLUMN plans.inputs_id IS 'As in episodes';
COMMENT ON COLUMN plans.episodes IS 'How many it was to run, with those that it resumed from';
COMMENT ON COLUMN plans.in_all_shards IS 'How many the batch has that it is a shard of; else the same';
