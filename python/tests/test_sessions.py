import warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import gymnasium
import numpy
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import cli, in_python, metric, scenario

import gauntlet
from gauntlet.gym import GauntletEnv


def test_only_what_was_not_undone_is_stored():
    with gauntlet.Session(scenario({}), seed=3) as session:
        bought = session.swap(token_in="USDC", token_out="WETH", amount=1_000).amount_out
        start, opened_at = session.checkpoint(), session.time
        with pytest.raises(gauntlet.Denied), session.what_if():
            session.swap("WETH", "USDC", "all")
            session.advance("2h")
            with session.what_if():
                session.warp(timedelta(days=30))
                assert session.time - opened_at == 30 * 86_400 + 7_200
            assert (session.step, session.balance("WETH")) == (2, 0)
            session.wrap(1)
        assert (session.step, session.balance("WETH"), session.balance("USDC")) == (0, bought, 9_000)
        session.advance(4)
        later = session.prices("WETH", 10)
        session.rewind()
        assert session.step == start.step == 0 and "swap" in dir(session) and "token_in" in session.swap.__doc__
        with pytest.raises(gauntlet.BadInput, match="6 steps left"):
            session.advance(7)
        session.advance(6)
    plain = gauntlet.run(scenario({}), seeds=range(3, 4))
    assert later == list(plain.sql("FROM prices WHERE token = 'WETH' AND step < 5 ORDER BY step").reference)
    assert session.results.ok and list(session.results.tool_calls.tool) == ["swap"]
    assert cli("replay", session.results.episodes.episode_id[0]).returncode == 0
    with pytest.raises(gauntlet.CouldNotRun, match="has ended"):
        session.advance()
    assert session.close() is session.results


def test_a_rewind_takes_a_strategys_memory_back_and_a_crash_ends_the_session():
    source = """
        def act(turn):
            turn.memory["n"] = turn.memory.get("n", 0) + 1
            turn.record("n", turn.memory["n"])
            assert turn.step < 5
    """
    written = in_python(source)
    written["agents"]["b"] = {"funds": {"WETH": 1}}
    with gauntlet.Session(written) as session:
        with pytest.raises(gauntlet.BadInput, match="choose an agent.*a, b"):
            session.balance("WETH")
        assert session.agent("b").balance("WETH") == 1
        with session.what_if():
            session.advance(3)
        with pytest.raises(gauntlet.CouldNotRun, match=r"s\.py:4: AssertionError"):
            session.advance(6)
    stored = session.results
    assert stored.exit_code == 1
    assert list(stored.episodes.status) == ["crashed"] and metric(stored, "n") == [1, 2, 3, 4, 5, 6]
    with gauntlet.Session(episode="last", at=2, agent="b") as session:
        session.advance()
    assert metric(session.results, "n") == [1, 2, 3, 4]


def test_a_wrong_scenario_or_agent_is_bad_input():
    with pytest.raises(gauntlet.BadInput, match="did you mean `step`"):
        gauntlet.Session(scenario({}, stepp="1h"))
    with pytest.raises(gauntlet.BadInput, match="no agent `z`"):
        gauntlet.Session(scenario({}), agent="z", store=False)


def test_gymnasiums_own_checker_passes_with_no_warning():
    with gymnasium.make("Gauntlet-v0", scenario=scenario({})) as env, warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        check_env(env.unwrapped)
    assert not Path("grimoire.duckdb").exists()


def play(env, seed, share):
    env.reset(seed=seed)
    steps = [env.step(numpy.array([share], numpy.float32)) for _ in range(6)]
    assert [truncated for *_, truncated, _ in steps] == [False] * 5 + [True]
    return steps


def test_the_rewards_add_up_to_the_stored_episodes_return_whether_or_not_it_restarts():
    with GauntletEnv(scenario({}), window=2, store=True) as env:
        steps = play(env, 5, 0.6)
    observation, *_, info = steps[-1]
    (outcome,) = info["results"].outcomes.itertuples()
    assert sum(step[1] for step in steps) == pytest.approx(outcome.pnl_usd / outcome.opening_usd)
    prices = info["results"].sql("FROM prices WHERE token = 'WETH' ORDER BY step").reference
    assert (
        list(observation[:2]) == pytest.approx(numpy.diff(numpy.log(prices))[-2:]) and abs(observation[2] - 0.6) < 0.02
    )
    with GauntletEnv(scenario({}), window=2) as env:
        play(env, 1, 1)
        assert [step[1] for step in play(env, 5, 0.6)] == [step[1] for step in steps]


@pytest.mark.parametrize(("agent", "cause"), [({"grant": {}}, "may not swap"), ({"funds": {"ETH": 3}}, "none of WETH")])
def test_an_environment_whose_actions_could_do_nothing_is_refused(agent, cause):
    with GauntletEnv(scenario(agent)) as env, pytest.raises(gauntlet.BadInput, match=cause):
        env.reset()


def test_threads_get_their_own_answers_and_an_early_end_is_told(capsys):
    with gauntlet.Session(scenario({})) as session, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda usd: session.quote("USDC", "WETH", usd).amount_in, range(1, 41))) == [*range(1, 41)]
    assert "ended_early" in capsys.readouterr().err
