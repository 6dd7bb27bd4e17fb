//! The methods of arrays that run a closure on each item. Rhai's own find out at every item, by failed calls, which
//! arguments it takes, and that costs more than running it. These find out once.

use rhai::{Array, Dynamic, Engine, EvalAltResult, FnPtr, FuncRegistration, NativeCallContext};

use super::engine::Outcome;
use super::values::truth;

/// How a function is given an item, in the order in which they are tried.
#[derive(Clone, Copy)]
enum Passing {
    AsThis,
    AsArgument,
    WithIndex,
}

struct Callback<'a> {
    context: NativeCallContext<'a>,
    function: FnPtr,
    passing: Passing,
}

impl<'a> Callback<'a> {
    fn new(context: NativeCallContext<'a>, function: FnPtr) -> Self {
        Self { context, function, passing: Passing::AsThis }
    }

    /// `so_far` is what `reduce` has made of the items before.
    fn call(&mut self, so_far: Option<&Dynamic>, item: &mut Dynamic, index: i64) -> Outcome<Dynamic> {
        // A function with a name may have another form for each type.
        if !self.function.is_anonymous() {
            self.passing = Passing::AsThis;
        }
        loop {
            let mut args = [so_far.cloned().unwrap_or_default(), item.clone(), index.into()];
            let (this, end) = match self.passing {
                Passing::AsThis => (Some(&mut *item), 1),
                Passing::AsArgument => (None, 2),
                Passing::WithIndex => (None, 3),
            };
            let args = &mut args[usize::from(so_far.is_none())..end];
            let error = match self.function.call_raw(&self.context, this, args) {
                Ok(result) => return Ok(result),
                Err(error) => error,
            };
            let takes_others = matches!(&*error, EvalAltResult::ErrorFunctionNotFound(signature, _)
                if signature.starts_with(self.function.fn_name()));
            self.passing = match self.passing {
                Passing::AsThis if takes_others => Passing::AsArgument,
                Passing::AsArgument if takes_others => Passing::WithIndex,
                _ => {
                    let (method, place) = (self.context.fn_name().to_owned(), self.context.call_position());
                    return Err(
                        EvalAltResult::ErrorInFunctionCall(method, String::new(), error, place).into()
                    );
                }
            };
        }
    }
}

fn map(context: NativeCallContext, items: &mut Array, function: FnPtr) -> Outcome<Array> {
    let mut callback = Callback::new(context, function);
    items.iter_mut().zip(0..).map(|(item, index)| callback.call(None, item, index)).collect()
}

/// The items that pass a test, and the others.
fn split(context: NativeCallContext, items: &mut Array, test: FnPtr) -> Outcome<[Array; 2]> {
    let (mut callback, mut parts) = (Callback::new(context, test), [Array::new(), Array::new()]);
    for (item, index) in items.iter_mut().zip(0..) {
        let passes = truth(&callback.call(None, item, index)?)?;
        parts[usize::from(!passes)].push(item.clone());
    }
    Ok(parts)
}

/// The index of the first item for which a test gives `wanted`.
fn first(context: NativeCallContext, items: &mut Array, test: FnPtr, wanted: bool) -> Outcome<Option<i64>> {
    let mut callback = Callback::new(context, test);
    for (item, index) in items.iter_mut().zip(0..) {
        if truth(&callback.call(None, item, index)?)? == wanted {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

fn reduce(
    context: NativeCallContext,
    items: &mut Array,
    function: FnPtr,
    first: Dynamic,
) -> Outcome<Dynamic> {
    let mut callback = Callback::new(context, function);
    items
        .iter_mut()
        .zip(0..)
        .try_fold(first, |so_far, (item, index)| callback.call(Some(&so_far), item, index))
}

pub(super) fn register(engine: &mut Engine) {
    // Only a pure method can be called on a constant.
    let named = |name: &str| FuncRegistration::new(name).with_purity(true);
    named("map").register_into_engine(engine, map);
    named("reduce").register_into_engine(engine, reduce);
    named("filter").register_into_engine(
        engine,
        |context: NativeCallContext, items: &mut Array, test: FnPtr| {
            split(context, items, test).map(|[passed, _]| passed)
        },
    );
    for (name, keeps_passed) in [("retain", true), ("drain", false)] {
        engine.register_fn(
            name,
            move |context: NativeCallContext, items: &mut Array, test: FnPtr| -> Outcome<Array> {
                let [passed, failed] = split(context, items, test)?;
                let removed;
                (*items, removed) = if keeps_passed { (passed, failed) } else { (failed, passed) };
                Ok(removed)
            },
        );
    }
    type Answer = fn(Option<i64>, &Array) -> Dynamic;
    let searches: [(&str, bool, Answer); 4] = [
        ("some", true, |found, _| found.is_some().into()),
        ("all", false, |found, _| found.is_none().into()),
        ("index_of", true, |found, _| found.unwrap_or(-1).into()),
        ("find", true, |found, items| found.map_or(Dynamic::UNIT, |index| items[index as usize].clone())),
    ];
    for (name, wanted, answer) in searches {
        named(name).register_into_engine(
            engine,
            move |context: NativeCallContext, items: &mut Array, test: FnPtr| {
                first(context, items, test, wanted).map(|found| answer(found, items))
            },
        );
    }
}
