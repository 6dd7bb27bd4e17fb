//! Sessions that others can connect to: one episode, held open, with an endpoint for each agent.
#![allow(clippy::disallowed_methods, reason = "real time paces and ends things here, and enters no episode")]

pub mod draft;
pub mod mount;
pub mod registry;
mod session;

pub(crate) use self::session::{Pace, Session};

/// Calls `then` at the first Ctrl-C or SIGTERM, which from now on no longer end the process.
pub(crate) fn on_interrupt(then: impl FnOnce() + Send + 'static) -> Result<(), crate::Error> {
    use tokio::signal::unix::{SignalKind, signal};
    let runtime = gauntlet_chain::net::runtime()?;
    let _entered = runtime.enter();
    let listen = |kind| {
        signal(kind)
            .map_err(|error| crate::Error::CouldNotRun(format!("could not listen for signals: {error}")))
    };
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    runtime.spawn(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        then();
        // Whoever asks twice means it.
        interrupt.recv().await;
        std::process::exit(130);
    });
    Ok(())
}
