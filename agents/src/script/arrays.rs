//! `map`, `filter` and `reduce`. Rhai's own find out at every item, by failed calls, which arguments a closure takes,
//! and that costs more than running it. These find out once.

use rhai::{Array, Dynamic, Engine, EvalAltResult, FnPtr, FuncRegistration, NativeCallContext};

use super::engine::Outcome;

/// How a function is given an item, in the order in which they are tried.
#[derive(Clone, Copy)]
enum Passing {
    AsThis,
    AsArgument,
    WithIndex,
}

struct Callback<'a> {
    method: &'static str,
    context: NativeCallContext<'a>,
    function: FnPtr,
    passing: Passing,
}

impl<'a> Callback<'a> {
    fn new(method: &'static str, context: NativeCallContext<'a>, function: FnPtr) -> Self {
        Self { method, context, function, passing: Passing::AsThis }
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
                    let (method, place) = (self.method.to_owned(), self.context.call_position());
                    return Err(
                        EvalAltResult::ErrorInFunctionCall(method, String::new(), error, place).into()
                    );
                }
            };
        }
    }
}

fn map(context: NativeCallContext, items: &mut Array, function: FnPtr) -> Outcome<Array> {
    let mut callback = Callback::new("map", context, function);
    items.iter_mut().zip(0..).map(|(item, index)| callback.call(None, item, index)).collect()
}

fn filter(context: NativeCallContext, items: &mut Array, function: FnPtr) -> Outcome<Array> {
    let (mut callback, mut kept) = (Callback::new("filter", context, function), Array::new());
    for (item, index) in items.iter_mut().zip(0..) {
        if callback.call(None, item, index)?.as_bool() == Ok(true) {
            kept.push(item.clone());
        }
    }
    Ok(kept)
}

fn reduce(
    context: NativeCallContext,
    items: &mut Array,
    function: FnPtr,
    first: Dynamic,
) -> Outcome<Dynamic> {
    let mut callback = Callback::new("reduce", context, function);
    items
        .iter_mut()
        .zip(0..)
        .try_fold(first, |so_far, (item, index)| callback.call(Some(&so_far), item, index))
}

pub(super) fn register(engine: &mut Engine) {
    // Only a pure method can be called on a constant.
    let named = |name: &str| FuncRegistration::new(name).with_purity(true);
    named("map").register_into_engine(engine, map);
    named("filter").register_into_engine(engine, filter);
    named("reduce").register_into_engine(engine, reduce);
}
