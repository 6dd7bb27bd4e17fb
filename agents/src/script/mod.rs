//! Agents written in Rhai. A script runs from its top at every step.

mod arrays;
mod engine;
mod functions;
mod limits;
mod sorting;
mod stack;
mod values;

use std::sync::{Arc, OnceLock};

use gauntlet_gate::{Reply, Tool, Toolset};
use gauntlet_model::Problem;
use rhai::{AST, Dynamic, Engine, EvalAltResult, Map, Position, Scope};
use serde_json::Value;

use crate::{Agent, Stop, Turn};

/// Rhai, with a function for each tool. It is made when the first script is compiled, and serves them all.
pub struct Interpreter {
    on_chain: Vec<Tool>,
    off_chain: Vec<String>,
    engine: OnceLock<Arc<Engine>>,
}

impl Interpreter {
    /// `off_chain` names the tools whose functions take one map.
    pub fn new(on_chain: Vec<Tool>, off_chain: Vec<String>) -> Self {
        Self { on_chain, off_chain, engine: OnceLock::new() }
    }

    pub fn compile(&self, file: &str, source: &str, params: &Value) -> Result<Script, Problem> {
        let engine = self.engine.get_or_init(|| {
            let mut engine = engine::bare();
            functions::register(&mut engine, &self.on_chain, &self.off_chain);
            Arc::new(engine)
        });
        let code = engine.compile_with_scope(&scope(Dynamic::UNIT, Map::new(), [0; 3]), source);
        let code = code.map_err(|error| Problem::new(located(file, error.position(), error.err_type())))?;
        Ok(Script {
            engine: engine.clone(),
            file: file.into(),
            code: Arc::new(code),
            params: values::from_json(params),
        })
    }
}

#[derive(Clone)]
pub struct Script {
    engine: Arc<Engine>,
    /// What to call it in messages.
    file: Arc<str>,
    code: Arc<AST>,
    params: Dynamic,
}

/// A script's `memory`.
#[derive(Clone, Default)]
struct ScriptMemory(Map);

impl Script {
    pub(crate) fn require_function(&self, name: &str) -> Result<(), Problem> {
        let is_there =
            self.code.iter_functions().any(|function| function.name == name && function.params.len() == 1);
        if is_there { Ok(()) } else { Err(Problem::new(format!("{} has no `fn {name}(args)`", self.file))) }
    }

    /// Runs one function as a tool. What it throws makes the call invalid; any other mistake is a crash.
    pub(crate) fn call_function(&self, turn: &mut Turn, name: &str, args: &Value) -> Result<Reply, Stop> {
        stack::on_large_stack(|| self.run_function(turn, name, args))
    }

    fn run_function(&self, turn: &mut Turn, name: &str, args: &Value) -> Result<Reply, Stop> {
        let options = rhai::CallFnOptions::new().eval_ast(false);
        let args = (values::from_json(args),);
        let returned = engine::lend(turn, || {
            self.engine.call_fn_with_options::<Dynamic>(options, &mut Scope::new(), &self.code, name, args)
        });
        match returned.and_then(|value| {
            if value.is_unit() { Ok(Value::Null) } else { values::to_json(&value, Some("result")) }
        }) {
            Ok(result) => Ok(Reply::ok(if result.is_object() {
                result
            } else {
                serde_json::json!({ "value": result })
            })),
            Err(error) => match error.unwrap_inner() {
                EvalAltResult::ErrorRuntime(thrown, _) => {
                    Ok(Reply::of(Err(Problem::new(thrown.to_string()))))
                }
                _ => Err(Stop::Crashed(self.explain(&error, turn.toolset()))),
            },
        }
    }

    fn run_from_top(&self, turn: &mut Turn) -> Result<(), Stop> {
        let clock = [turn.step(), turn.elapsed().0, turn.view().block().time];
        let mut scope =
            scope(self.params.clone(), std::mem::take(&mut turn.memory.slot::<ScriptMemory>().0), clock);
        engine::lend(turn, || self.engine.run_ast_with_scope(&mut scope, &self.code))
            .map_err(|error| Stop::Crashed(self.explain(&error, turn.toolset())))?;
        let memory = scope.remove::<Map>("memory").ok_or_else(|| "`memory` must stay a map".to_owned());
        turn.memory.slot::<ScriptMemory>().0 = memory
            .and_then(|memory| limits::check_memory(&memory).map(|()| memory))
            .map_err(|why| Stop::Crashed(format!("{}: {why}", self.file)))?;
        Ok(())
    }

    fn explain(&self, error: &EvalAltResult, tools: &Toolset) -> String {
        let inner = error.unwrap_inner();
        let position = if inner.position().is_none() { error.position() } else { inner.position() };
        let cause = match inner {
            _ if let Some(limit) = limits::explain(inner) => limit,
            EvalAltResult::ErrorDataRace(..) => {
                "a closure uses itself, or the variable whose method is running it; \
                 write `map(memory.all, |it| it / memory.first)` in place of `memory.all.map(...)`"
                    .to_owned()
            }
            EvalAltResult::ErrorRuntime(value, _) => value.to_string(),
            EvalAltResult::ErrorFunctionNotFound(signature, _) => {
                functions::explain_missing(signature, tools)
            }
            other => other.to_string().replace(&format!(" ({position})"), ""),
        };
        located(&self.file, position, cause)
    }
}

fn located(file: &str, position: Position, cause: impl std::fmt::Display) -> String {
    format!("{file}{}: {cause}", position.line().map(|line| format!(":{line}")).unwrap_or_default())
}

/// These are variables and not constants, since compiling would put a constant in place for good.
fn scope(params: Dynamic, memory: Map, [step, elapsed, time]: [u64; 3]) -> Scope<'static> {
    let mut scope = Scope::new();
    scope
        .push("memory", memory)
        .push("params", params)
        .push("step", step as i64)
        .push("elapsed", elapsed as i64)
        .push("time", time as i64);
    scope
}

impl Agent for Script {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        stack::on_large_stack(|| self.run_from_top(turn))
    }
}
