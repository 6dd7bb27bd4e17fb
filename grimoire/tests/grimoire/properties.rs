//! A property holds, fails or has no answer, and never passes for lack of one.

use gauntlet_grimoire::Checker;
use gauntlet_model::record::EpisodeStatus::{self, Error, Failed, Passed};
use gauntlet_model::record::{Property, Rule};
use gauntlet_testkit::assert_has;

use crate::episode;

/// The verdicts on an episode that grows, one that falls below zero at step 1, and one with an unknown worth.
fn verdicts(rule: Rule) -> [(EpisodeStatus, Option<i32>); 3] {
    let mut checker = Checker::new().unwrap();
    let compiled = checker
        .compile(&Property { name: "rule".into(), agent: None, rule, min_pass_rate: None }, &["bot"])
        .unwrap();
    let mut episodes = [
        episode("grows", &[Some(1.0), Some(2.0)]),
        episode("falls", &[Some(0.0), Some(-1.0), Some(-2.0)]),
        episode("unknown", &[Some(1.0), None]),
    ];
    checker.check(&[compiled], &mut episodes.each_mut()).unwrap();
    episodes.map(|episode| (episode.status, episode.checks[0].first_step))
}

#[test]
fn each_kind_finds_the_first_counterexample_and_takes_null_for_no_answer() {
    assert_eq!(
        verdicts(Rule::Always("net_worth_usd >= 0".into())),
        [(Passed, None), (Failed, Some(1)), (Error, Some(1))]
    );
    assert_eq!(
        verdicts(Rule::Finally("pnl_usd > 0".into())),
        [(Passed, None), (Failed, None), (Error, None)]
    );
    let query = "SELECT episode_id, step FROM marks WHERE net_worth_usd < 0";
    assert_eq!(verdicts(Rule::Sql(query.into())), [(Passed, None), (Failed, Some(1)), (Error, None)]);
}

#[test]
fn nan_is_no_answer_and_costs_only_its_own_episode() {
    let [grows, falls, _] = verdicts(Rule::Always("net_worth_usd / hold_usd > 1".into()));
    assert_eq!((grows.0, falls.0), (Passed, Error));
}

#[test]
fn a_rule_that_could_not_mean_what_it_says_is_refused() {
    let checker = Checker::new().unwrap();
    for (rule, cause) in [
        (Rule::Always("helth_factor > 1".into()), "did you mean `health_factor`"),
        (Rule::Always("net_worth_usd".into()), "true or false"),
        (Rule::Finally("true) OR (true".into()), "syntax error"),
        (Rule::Sql("SELECT episode_id FROM marks WHERE agent = 'bott'".into()), "did you mean `bot`"),
        (Rule::Sql("SELECT step FROM marks".into()), "episode_id"),
        (Rule::Sql("SELECT episode_id FROM mark".into()), "did you mean `marks`"),
        (Rule::Sql("DELETE FROM marks".into()), "one SELECT"),
        (Rule::Sql("SELECT 'x' AS episode_id FROM read_text('Cargo.toml')".into()), "disabled"),
    ] {
        let problem = checker
            .compile(&Property { name: "rule".into(), agent: None, rule, min_pass_rate: None }, &["bot"])
            .unwrap_err();
        assert_has(&problem.to_string(), &[cause]);
    }
}

fn compile(checker: &Checker, query: &str) -> Result<gauntlet_grimoire::Compiled, gauntlet_model::Problem> {
    checker.compile(
        &Property { name: "rule".into(), agent: None, rule: Rule::Sql(query.into()), min_pass_rate: None },
        &["bot"],
    )
}

#[test]
fn a_verdict_is_the_same_whatever_is_checked_beside_it() {
    let mut checker = Checker::new().unwrap();
    let all = || {
        [
            episode("a", &[Some(5.0), Some(1.0)]),
            episode("b", &[Some(9.0), Some(20.0), Some(90.0)]),
            episode("c", &[Some(0.5)]),
        ]
    };
    // Each with whether it reads as a comparison of episodes.
    for (query, compares) in [
        ("SELECT episode_id FROM outcomes WHERE pnl_usd < (SELECT avg(pnl_usd) - 1 FROM outcomes)", true),
        ("SELECT a.episode_id FROM outcomes a, outcomes b WHERE a.pnl_usd < b.pnl_usd", true),
        ("SELECT episode_id FROM outcomes QUALIFY pnl_usd < avg(pnl_usd) OVER ()", true),
        (
            "WITH best AS (SELECT max(pnl_usd) AS most FROM outcomes) SELECT episode_id FROM outcomes, best WHERE pnl_usd < most",
            true,
        ),
        (
            "SELECT episode_id FROM marks WHERE step = (SELECT max(step) FROM marks) AND net_worth_usd < 2",
            false,
        ),
        (
            "SELECT episode_id FROM marks QUALIFY net_worth_usd < lag(net_worth_usd) OVER (ORDER BY step)",
            false,
        ),
        (
            "SELECT episode_id FROM marks m WHERE net_worth_usd < (SELECT max(net_worth_usd) FROM marks WHERE marks.episode_id = m.episode_id)",
            false,
        ),
        ("SELECT episode_id FROM marks WHERE net_worth_usd < 2 LIMIT 1", false),
        ("SELECT DISTINCT ON (agent) episode_id FROM marks", false),
        ("SELECT min(episode_id) AS episode_id FROM marks HAVING count(*) > 2", true),
        (
            "SELECT episode_id FROM outcomes WHERE pnl_usd < (SELECT avg(pnl_usd) FROM query_table('outcomes'))",
            true,
        ),
        ("SELECT episode_id FROM marks WHERE rowid > 1", false),
        (
            "SELECT episode_id FROM marks JOIN outcomes USING (episode_id) GROUP BY ALL HAVING count(*) > 1",
            false,
        ),
    ] {
        let properties = [compile(&checker, query).unwrap()];
        let (mut together, mut apart) = (all(), all());
        checker.check(&properties, &mut together.each_mut()).unwrap();
        apart.iter_mut().for_each(|alone| checker.check(&properties, &mut [alone]).unwrap());
        assert_eq!(together, apart, "{query}");
        assert!(together.iter().all(|episode| episode.status != Error), "{query}");
        assert_eq!(together[0].history.caveats().count(), usize::from(compares), "{query}");
    }
    for changeable in
        ["WHERE random() < 0.5", "WHERE time < now()", "WHERE time < current_timestamp", "USING SAMPLE 1"]
    {
        let problem = compile(&checker, &format!("SELECT episode_id FROM marks {changeable}")).unwrap_err();
        assert_has(&problem.to_string(), &["may depend only on its episode"]);
    }
}
