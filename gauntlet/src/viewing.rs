//! What the viewer needs beyond a grimoire's rows.

use gauntlet_grimoire::Scope;
use gauntlet_reports::by_variant;
use gauntlet_reports::report::Form;
use gauntlet_viewer::{Answer, Simulator};
use serde_json::{Value, json};

use crate::analysis::{self, ReportOptions};
use crate::{Error, Gauntlet, Options, Past, Reader, extensions};

const VAR_LEVEL: f64 = 0.05;

/// Runs stored episodes again as `replay` does, so it starts no program and asks no model.
pub(crate) struct Replayer(pub Options);

impl Replayer {
    /// Lets go of the grimoire before anything is run.
    fn load(&self, reader: Reader, episode: &str) -> Result<(Gauntlet, Past), Error> {
        let (past, _) = Past::load(&reader, episode)?;
        drop(reader);
        Ok((Gauntlet::new(self.0.clone())?, past))
    }
}

impl Simulator for Replayer {
    fn figures(&self, reader: &Reader, run: &str) -> Answer {
        let scope = Scope::Run(run.to_owned());
        let episodes = reader.results(&scope)?;
        let options = ReportOptions {
            form: Form::Json,
            db_flag: String::new(),
            not_run: reader.not_run(run, None)?,
            strict: false,
            var_level: VAR_LEVEL,
            searches: Vec::new(),
        };
        let (report, _) = analysis::report(reader, &scope, &episodes, options)?;
        let mut figures = json!(report);
        for (index, (alike, variant)) in by_variant(&episodes).zip(&report.scenarios).enumerate() {
            figures["scenarios"][index]["overlap"] = variant.overlap.clone().into();
            figures["scenarios"][index]["notes"] = variant.notes(VAR_LEVEL).into();
            figures["scenarios"][index]["inputs_id"] = alike[0].inputs_id.as_str().into();
        }
        Ok(figures)
    }

    fn unstored(&self, reader: Reader, episode: &str) -> Answer {
        let (mut gauntlet, past) = self.load(reader, episode)?;
        Ok(json!(gauntlet.unstored(&past)?))
    }

    fn traces(&self, reader: Reader, episode: &str, step: i32) -> Answer {
        let (mut gauntlet, past) = self.load(reader, episode)?;
        Ok(gauntlet.trace(&past, step)?.into_iter().map(|(call, trace)| (call.to_string(), trace)).collect())
    }

    fn builtins(&self) -> Answer {
        let extensions = extensions::standard()?;
        let all = extensions.builtins().iter();
        Ok(all.map(|builtin| (builtin.name, builtin.schema["properties"].clone())).collect::<Value>())
    }
}
