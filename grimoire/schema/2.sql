-- Version 2.

CREATE TABLE caveats (episode_id VARCHAR NOT NULL, kind VARCHAR NOT NULL, step INTEGER NOT NULL, detail VARCHAR NOT NULL);
COMMENT ON TABLE caveats IS 'Each place where an episode could not follow Base, so that its verdict may not hold there';
COMMENT ON COLUMN caveats.episode_id IS 'The episode';
COMMENT ON COLUMN caveats.kind IS 'Such as pool_off_price or no_price_path';
COMMENT ON COLUMN caveats.step IS 'The first step at which it was so; -1 is setup';
COMMENT ON COLUMN caveats.detail IS 'What it is about, and why';
