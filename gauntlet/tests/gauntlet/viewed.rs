//! `gauntlet view`, as its page meets it.

use gauntlet_testkit::{http, root};
use serde_json::{Value, json};

use crate::project::{Project, Running, eventually};
use crate::served::first_line;

pub struct Viewed {
    pub process: Running,
    pub url: String,
}

impl Viewed {
    pub fn start(project: &Project) -> Self {
        let mut process = project.start("view --no-open --json");
        let line: Value = serde_json::from_str(&first_line(&mut process)).unwrap();
        Self { url: line["url"].as_str().unwrap().to_owned(), process }
    }

    fn reply(&self, name: &str, about: &Value) -> Value {
        let mut question = about.clone();
        question["ask"] = name.into();
        http::post(&format!("{}/ask", self.url), &question).unwrap().body
    }

    #[track_caller]
    pub fn ask(&self, name: &str, about: Value) -> Value {
        let mut reply = self.reply(name, &about);
        assert!(reply["error"].is_null(), "{name} {about}: {reply}");
        reply["answer"].take()
    }

    #[track_caller]
    pub fn refusal(&self, name: &str, about: Value) -> String {
        let reply = self.reply(name, &about);
        reply["error"].as_str().unwrap_or_else(|| panic!("{name} {about} was answered: {reply}")).to_owned()
    }

    pub fn newest_run(&self) -> Value {
        self.ask("runs", json!({ "page": 0 }))["runs"][0].take()
    }

    /// Starts a run that goes on until it is stopped, and waits for some of its episodes.
    pub fn beside_a_run(&self, project: &Project) -> Running {
        project.write(
            "endless.toml",
            "duration = '200h'\nstep = '1h'\nseeds = 1000000\nagents.a.funds.USDC = 1",
        );
        let run = project.start("run endless.toml -s");
        eventually(|| {
            let newest = self.newest_run();
            (newest["verdict"] == "running" && newest["tally"]["episodes"] != 0).then_some(())
        });
        run
    }
}

/// With the loan of the guide, which fails on every seed, as `loan.toml`.
pub fn project_with_loan() -> Project {
    let guide = std::fs::read_to_string(root().join("docs/guide-failure-to-fix.md")).unwrap();
    let loan = guide.split("```toml file=loan.toml\n").nth(1).unwrap().split("```").next().unwrap();
    Project::new().with("loan.toml", loan)
}

pub fn branch_of(episode: &str, step: u64, settings: &[&str]) -> Value {
    json!({ "episode": episode, "step": step, "settings": settings, "futures": null, "may_run_programs": false })
}
