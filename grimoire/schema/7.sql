-- Version 7.

CREATE TABLE searches (run_id VARCHAR NOT NULL, kind VARCHAR NOT NULL, scenario VARCHAR NOT NULL, result JSON);
COMMENT ON TABLE searches IS 'Each run that was a search. Its episodes are evidence that it picked, and no fair sample';
COMMENT ON COLUMN searches.run_id IS 'The run';
COMMENT ON COLUMN searches.kind IS 'threshold, tail or tune';
COMMENT ON COLUMN searches.scenario IS 'The name of the scenario';
COMMENT ON COLUMN searches.result IS 'What its --json prints. NULL if it has not ended, or ended with no result';
