//! A stack for scripts alone.
//!
//! Rhai copies and frees a value by recursion, and a loop can nest closures or arrays as deep as it has operations. A
//! thread's own stack would overflow, which ends the process.

use std::cell::RefCell;

use corosensei::stack::DefaultStack;

/// Only what is used takes memory.
const STACK_BYTES: usize = 256 << 20;
/// Under a cap on the address space, this much is left for episodes.
const SPARE_BYTES: usize = 1 << 30;

thread_local! {
    static STACK: RefCell<Option<DefaultStack>> = RefCell::new(reserve());
}

fn reserve() -> Option<DefaultStack> {
    let _spare = DefaultStack::new(SPARE_BYTES).ok()?;
    DefaultStack::new(STACK_BYTES).ok()
}

pub(super) fn on_large_stack<T>(run: impl FnOnce() -> T) -> T {
    // It is in use if one script has called another.
    STACK.with(|stack| match stack.try_borrow_mut().as_deref_mut() {
        Ok(Some(stack)) => corosensei::on_stack(stack, run),
        _ => run(),
    })
}
