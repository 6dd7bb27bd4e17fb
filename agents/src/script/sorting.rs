//! Sorting and `dedup`. Rhai's own leave an array as it was if a closure fails or gives a decimal, and say nothing.

use std::cmp::Ordering;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rhai::{Array, Dynamic, Engine, FnPtr, FuncRegistration, NativeCallContext};
use rust_decimal::Decimal;

use super::engine::Outcome;
use super::values::truth;

fn number(value: &Dynamic) -> Option<Decimal> {
    value.as_decimal().ok().or(value.as_int().ok().map(Decimal::from))
}

fn natural_order(one: &Dynamic, other: &Dynamic) -> Outcome<Ordering> {
    if let Some((one, other)) = number(one).zip(number(other)) {
        return Ok(one.cmp(&other));
    }
    let is_text = one.is_string() || one.is_char() || one.is_bool() || one.is_unit();
    if is_text && one.type_id() == other.type_id() {
        return Ok(one.to_string().cmp(&other.to_string()));
    }
    Err(format!("{} and {} have no order; sort with a closure", one.type_name(), other.type_name()).into())
}

fn order_by(
    context: &NativeCallContext,
    closure: &FnPtr,
    one: &Dynamic,
    other: &Dynamic,
) -> Outcome<Ordering> {
    let verdict = closure.call_raw(context, None, [one.clone(), other.clone()])?;
    let by_flag =
        verdict.as_bool().ok().map(|is_first| if is_first { Ordering::Less } else { Ordering::Greater });
    let order = number(&verdict).map(|number| number.cmp(&Decimal::ZERO)).or(by_flag);
    order.ok_or_else(|| {
        format!("a closure to sort by must give a number, but gave {}", verdict.type_name()).into()
    })
}

fn sort(items: &mut Array, order: impl Fn(&Dynamic, &Dynamic) -> Outcome<Ordering>) -> Outcome<()> {
    let mut failure = None;
    let compare = |one: &Dynamic, other: &Dynamic| match failure {
        Some(_) => Ordering::Equal,
        None => order(one, other).map_err(|error| failure = Some(error)).unwrap_or(Ordering::Equal),
    };
    // The sort may panic if the order contradicts itself.
    let sorted = catch_unwind(AssertUnwindSafe(|| items.sort_by(compare)));
    failure.map_or(sorted.map_err(|_| "the closure to sort by contradicts itself".into()), Err)
}

fn sorted(items: &Array, order: impl Fn(&Dynamic, &Dynamic) -> Outcome<Ordering>) -> Outcome<Array> {
    let mut copy = items.clone();
    sort(&mut copy, order).map(|()| copy)
}

fn dedup(context: NativeCallContext, items: &mut Array, are_alike: FnPtr) -> Outcome<()> {
    let mut kept = Array::new();
    for item in items.iter() {
        let is_like =
            |last: &Dynamic| truth(&are_alike.call_raw(&context, None, [last.clone(), item.clone()])?);
        if kept.last().map(is_like).transpose()? != Some(true) {
            kept.push(item.clone());
        }
    }
    *items = kept;
    Ok(())
}

pub(super) fn register(engine: &mut Engine) {
    let falling = |one: &Dynamic, other: &Dynamic| natural_order(other, one);
    engine.register_fn("dedup", dedup);
    engine.register_fn("sort", |items: &mut Array| sort(items, natural_order));
    engine.register_fn("sort_desc", move |items: &mut Array| sort(items, falling));
    for name in ["sort", "sort_by"] {
        engine.register_fn(name, |context: NativeCallContext, items: &mut Array, closure: FnPtr| {
            sort(items, |one, other| order_by(&context, &closure, one, other))
        });
    }
    let pure = |name: &str| FuncRegistration::new(name).with_purity(true);
    pure("order").register_into_engine(engine, |items: &mut Array| sorted(items, natural_order));
    pure("order_desc").register_into_engine(engine, move |items: &mut Array| sorted(items, falling));
    for name in ["order", "order_by"] {
        pure(name).register_into_engine(
            engine,
            |context: NativeCallContext, items: &mut Array, closure: FnPtr| {
                sorted(items, |one, other| order_by(&context, &closure, one, other))
            },
        );
    }
}
