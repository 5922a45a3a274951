//! Spreads work over several cores, and delivers the results in order.

use std::sync::mpsc::{Receiver, channel, sync_channel};
use std::thread;

/// The capacity of each worker's queues, which bounds memory use.
const QUEUED: usize = 2;
/// With more workers than this, the single reader and the single writer are the bottleneck.
const MOST_WORKERS: usize = 32;

/// Distributes the items round-robin, and collects the results in the same order.
///
/// Threads aren't joined if `consume` fails, as the reader may be waiting on a pipe that never closes.
pub(super) fn map_in_order<I: Send + 'static, O: Send + 'static, E>(
    items: impl Iterator<Item = I> + Send + 'static,
    work: impl Fn(I) -> O + Clone + Send + 'static,
    mut consume: impl FnMut(O) -> Result<(), E>,
) -> Result<(), E> {
    let workers = thread::available_parallelism().map_or(1, usize::from).min(MOST_WORKERS);
    let mut threads = Vec::new();
    let start = |_| {
        let ((to_worker, queue), (done, results)) = (sync_channel::<I>(QUEUED), sync_channel::<O>(QUEUED));
        let work = work.clone();
        threads
            .push(thread::spawn(move || drop(queue.into_iter().try_for_each(|item| done.send(work(item))))));
        (to_worker, results)
    };
    let (inboxes, outboxes): (Vec<_>, Vec<Receiver<O>>) = (0..workers).map(start).unzip();
    threads.push(thread::spawn(move || {
        drop(items.zip(inboxes.iter().cycle()).try_for_each(|(item, inbox)| inbox.send(item)))
    }));
    outboxes.iter().cycle().map_while(|outbox| outbox.recv().ok()).try_for_each(&mut consume)?;
    drop(outboxes);
    // A worker that died would otherwise look like the end of the input.
    threads
        .into_iter()
        .try_for_each(thread::JoinHandle::join)
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    Ok(())
}

/// Produces items on another thread while this one consumes them.
///
/// If `consume` fails, that thread is joined so that it can close what it reads, unless the input `is_live`: it may
/// then be waiting on a pipe that never closes.
pub(super) fn read_ahead<I: Send + 'static, E>(
    mut items: impl Iterator<Item = I> + Send + 'static,
    is_live: bool,
    mut consume: impl FnMut(&I) -> Result<(), E>,
) -> Result<(), E> {
    let ((sender, receiver), (give_back, used)) = (sync_channel(QUEUED), channel());
    // One item is freed just before each is made, so the allocator reuses its memory and needs no fresh pages.
    let send = move |item| sender.send(item).map(|()| drop(used.try_recv()));
    let reader = thread::spawn(move || drop(items.try_for_each(send)));
    let consumed =
        receiver.into_iter().try_for_each(|item| consume(&item).map(|()| drop(give_back.send(item))));
    if consumed.is_ok() || !is_live {
        reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    }
    consumed
}
