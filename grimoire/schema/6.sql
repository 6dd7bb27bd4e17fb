-- Version 6.

CREATE TABLE program_states (episode_id VARCHAR NOT NULL, step INTEGER NOT NULL, agent VARCHAR NOT NULL, block UBIGINT NOT NULL, files JSON);
COMMENT ON TABLE program_states IS 'What each program had when each of its turns ended, for a branch to start it with';
COMMENT ON COLUMN program_states.episode_id IS 'The episode';
COMMENT ON COLUMN program_states.step IS 'Counts from 0';
COMMENT ON COLUMN program_states.agent IS 'Its name';
COMMENT ON COLUMN program_states.block IS 'The newest block that its node had';
COMMENT ON COLUMN program_states.files IS 'Each file of its state folder that the turn changed, by path: its text, {"hex": ...}, or null if it was removed. NULL if the folder was too large to save';
