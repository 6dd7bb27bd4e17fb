//! Rhai: its arithmetic, and its way to the turn that is being taken.

use std::any::TypeId;

use rhai::{Dynamic, Engine, EvalAltResult, ImmutableString, NativeCallContext, Position};
use rust_decimal::Decimal;

use super::{arrays, limits, sorting};
use crate::{Stop, Turn};

pub(super) type Outcome<T> = Result<T, Box<EvalAltResult>>;

/// Hides the turn's own lifetime, which a thread-local cannot name.
trait Lent {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Turn));
}

impl Lent for Turn<'_> {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Turn)) {
        visitor(self);
    }
}

scoped_tls_hkt::scoped_thread_local!(static mut TURN: for<'a> &'a mut (dyn Lent + 'a));

/// Lets a script's functions reach the turn while `run` runs.
pub(super) fn lend<T>(turn: &mut Turn, run: impl FnOnce() -> T) -> T {
    TURN.set(turn, || limits::metered(run))
}

/// A script may catch a mistake of its own, but not the end of the episode.
pub(super) fn with_turn<T>(work: impl FnOnce(&mut Turn) -> Result<T, Stop>) -> Outcome<T> {
    let mut work = Some(work);
    let mut result = None;
    TURN.with(|turn| {
        turn.visit(&mut |turn| {
            result = work.take().map(|work| work(turn)).map(|result| match result {
                Err(Stop::Crashed(mistake)) if turn.check_in().is_ok() => Err(mistake.into()),
                other => other.map_err(|stop| {
                    turn.stop(stop);
                    EvalAltResult::ErrorTerminated(Dynamic::UNIT, Position::NONE).into()
                }),
            });
        });
    });
    result.unwrap_or_else(|| Err("there is no turn".into()))
}

/// As `with_turn`, for work that adds to the episode's rows.
pub(super) fn write_to_turn<T>(work: impl FnOnce(&mut Turn) -> Result<T, Stop>) -> Outcome<T> {
    limits::unmetered(|| with_turn(work))
}

/// With its limits and its arithmetic, but none of Gauntlet's functions.
pub(super) fn bare() -> Engine {
    let mut engine = Engine::new();
    limits::set(&mut engine);
    // The optimiser would run operators ahead of the ones given below.
    engine
        .set_strict_variables(true)
        .set_fast_operators(false)
        .set_optimization_level(rhai::OptimizationLevel::None);
    engine
        .disable_symbol("eval")
        .register_fn("sleep", |_: i64| -> Outcome<()> { Err("a script has no clock to sleep by".into()) });
    engine
        .on_print(|line| drop(write_to_turn(|turn| turn.say(line))))
        .on_debug(|line, _, _| drop(write_to_turn(|turn| turn.say(line))));
    engine.on_progress(|operations| {
        let is_stopped = operations % 4_096 == 0 && with_turn(|turn| turn.check_in()).is_err();
        (is_stopped || limits::has_taken_too_much()).then_some(Dynamic::UNIT)
    });
    refuse_silent_mistakes(&mut engine);
    arrays::register(&mut engine);
    sorting::register(&mut engine);
    shorten_lookups(&mut engine);
    // Rhai has these for decimals alone.
    for name in ["sqrt", "exp", "ln", "log"] {
        engine.register_fn(name, move |context: NativeCallContext, whole: i64| {
            context.call_native_fn::<Decimal>(name, (Decimal::from(whole),))
        });
    }
    engine
}

/// Rhai takes `1 / 2` for 0, and `price < ()` for false.
fn refuse_silent_mistakes(engine: &mut Engine) {
    engine.register_fn("/", |over: i64, under: i64| -> Outcome<Dynamic> {
        match over.checked_rem(under).ok_or("division by zero")? {
            0 => Ok((over / under).into()),
            _ => Ok((Decimal::from(over) / Decimal::from(under)).into()),
        }
    });
    engine.register_fn("/=", |over: &mut i64, under: i64| -> Outcome<()> {
        let is_whole = over.checked_rem(under) == Some(0);
        is_whole.then(|| *over /= under).ok_or_else(|| "this leaves a fraction, so write `x = x / y`".into())
    });
    for number in [TypeId::of::<i64>(), TypeId::of::<Decimal>()] {
        for other in [TypeId::of::<()>(), TypeId::of::<ImmutableString>()] {
            for (operator, types) in ["<", "<=", ">", ">="]
                .into_iter()
                .flat_map(|operator| [(operator, [number, other]), (operator, [other, number])])
            {
                engine.register_raw_fn(operator, types, |_, _| -> Outcome<bool> {
                    Err("a number is compared with text, or with a value that is not set".into())
                });
            }
        }
    }
}

/// Rhai looks for its own operators last, after every other form of their names, and afresh in each call of a closure.
fn shorten_lookups(engine: &mut Engine) {
    type Sum = fn(Decimal, Decimal) -> Option<Decimal>;
    let sums: [(&str, Sum); 3] =
        [("+", Decimal::checked_add), ("-", Decimal::checked_sub), ("*", Decimal::checked_mul)];
    for (operator, sum) in sums {
        engine.register_fn(operator, move |one: Decimal, other: Decimal| -> Outcome<Decimal> {
            let too_large = || format!("{one} {operator} {other} is too much for a script's numbers");
            sum(one, other).ok_or_else(|| EvalAltResult::ErrorArithmetic(too_large(), Position::NONE).into())
        });
    }
}
