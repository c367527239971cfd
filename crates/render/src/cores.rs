//! Keeps programs that render from crowding the cores. More of them at once would end no sooner, and each takes memory.

use std::{num::NonZeroUsize, sync::LazyLock, thread::available_parallelism, time::Duration};

use tokio::{sync::Semaphore, time::timeout};

/// A program gives up its core after this time and runs on, so that slow ones do not hold up those that are quick.
const TURN: Duration = Duration::from_millis(500);

/// In a container with a CPU limit, that limit is the number of cores.
static CORES: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(available_parallelism().map_or(1, NonZeroUsize::get)));

/// Waits for a turn, and then does the work.
pub async fn on_a_free_core<T>(mut work: impl Future<Output = T> + Unpin) -> T {
    // The semaphore is never closed, so this holds a permit.
    let turn = CORES.acquire().await;
    if let Ok(result) = timeout(TURN, &mut work).await {
        return result;
    }
    drop(turn);
    work.await
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use futures::future::select_all;
    use tokio::time::Instant;

    use super::*;

    #[tokio::test]
    async fn work_waits_for_a_core_but_not_for_work_that_never_ends() {
        let start = Instant::now();
        let hanging = (0..available_parallelism().unwrap().get()).map(|_| Box::pin(on_a_free_core(pending::<()>())));
        tokio::select! {
            biased;
            _ = select_all(hanging) => unreachable!(),
            () = on_a_free_core(std::future::ready(())) => assert!(start.elapsed() >= TURN),
        }
    }
}
