//! Lets writes that come at the same time share one statement, and so one commit. A lone write waits for nobody.

use std::{
    collections::HashMap,
    hash::Hash,
    mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::sync::oneshot;

use super::{
    error::{Error, Result},
    work,
};

type Waiting<T> = Vec<(T, oneshot::Sender<Result<()>>)>;

/// For one key. The second runs its statement while the first waits for the disk.
const MOST_WRITERS: usize = 2;

pub struct Batches<K, T>(Arc<Mutex<HashMap<K, Queue<T>>>>);

/// It lasts for as long as it has a writer.
struct Queue<T> {
    waiting: Waiting<T>,
    writers: usize,
}

impl<K, T> Default for Batches<K, T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<K: Copy + Hash + Eq + Send + 'static, T: Send + 'static> Batches<K, T> {
    /// Returns once the item's batch is written. Any caller's `write` may be used for the items of the same key.
    pub async fn write<F>(&self, key: K, item: T, write: impl Fn(Vec<T>) -> F + Send + 'static) -> Result<()>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let (report, outcome) = oneshot::channel();
        let needs_writer = {
            let mut queues = self.queues();
            let queue = queues.entry(key).or_insert(Queue { waiting: Vec::new(), writers: 0 });
            queue.waiting.push((item, report));
            let needs_writer = queue.writers < MOST_WRITERS;
            queue.writers += usize::from(needs_writer);
            needs_writer
        };
        if needs_writer {
            tokio::spawn(Self(self.0.clone()).write_all(key, write));
        }
        outcome.await.map_err(Error::internal)?
    }

    async fn write_all<F>(self, key: K, write: impl Fn(Vec<T>) -> F)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        while let Some(batch) = self.take(key) {
            let (items, reports): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
            // In a task of its own, so that a panic does not leave the queue without a writer.
            let outcome = work::run_to_end(write(items)).await.flatten();
            for report in reports {
                let _ = report.send(outcome.clone());
            }
        }
    }

    /// `None` ends the writer.
    fn take(&self, key: K) -> Option<Waiting<T>> {
        let mut queues = self.queues();
        let queue = queues.get_mut(&key)?;
        if !queue.waiting.is_empty() {
            return Some(mem::take(&mut queue.waiting));
        }
        queue.writers -= 1;
        if queue.writers == 0 {
            queues.remove(&key);
        }
        None
    }

    fn queues(&self) -> MutexGuard<'_, HashMap<K, Queue<T>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;

    #[tokio::test]
    async fn items_of_one_key_share_a_write_and_its_failure() {
        let batches = Batches::default();
        let write = |items: Vec<u8>| async move {
            match items[..] {
                [1, 2] | [5] => Ok(()),
                _ => panic!("this batch fails"),
            }
        };
        let together = [('a', 1), ('b', 3), ('a', 2), ('b', 4)].map(|(key, item)| batches.write(key, item, write));
        let outcomes = Vec::from_iter(join_all(together).await.iter().map(Result::is_ok));
        assert_eq!(outcomes, [true, false, true, false]);
        assert!(batches.write('b', 5, write).await.is_ok());
    }
}
