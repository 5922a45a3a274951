//! Persists memories in a store, separately for each tenant and project.

use serde_json::json;

use crate::context::{Memories, Memory};
use crate::diagnostic::Diagnostic;
use crate::engine::graph::Scope;
use crate::engine::store::{Store, Stored, parse};

/// The store's tables. Embeddings are large and rarely change, so they are stored apart from the records.
const RECORDS: u8 = 0;
const EMBEDDINGS: u8 = 1;

pub(crate) struct MemoryStore {
    store: Box<dyn Store>,
    name: String,
    /// The version of the stored memories that the in-memory copy matches. `None` forces a reload.
    version: Option<u64>,
}

impl MemoryStore {
    pub fn open(store: Box<dyn Store>, scope: &Scope) -> Stored<(Self, Memories)> {
        let (mut this, mut memories) =
            (Self { store, name: scope.name("memories"), version: None }, Memories::default());
        this.store.begin_reading()?;
        this.refresh(&mut memories)?;
        this.store.abandon();
        Ok((this, memories))
    }

    /// Reloads the memories if another writer has changed them.
    fn refresh(&mut self, memories: &mut Memories) -> Stored {
        let version = self.store.get(&self.name)?.map_or(Ok(0), |text| parse(&text))?;
        if self.version == Some(version) {
            return Ok(());
        }
        *memories = Memories::default();
        self.store.each_part(&self.name, RECORDS, &mut |_, row| {
            parse(row).map(|memory| memories.put(memory)).map(drop)
        })?;
        self.store.each_part(&self.name, EMBEDDINGS, &mut |number, row| {
            let Some(known) = memories.all().get(number as usize) else { return Ok(()) };
            let memory = Memory { embedding: Some(parse(row)?), ..known.clone() };
            memories.check(&memory).map(|()| memories.put(memory)).map(drop)
        })?;
        self.version = Some(version);
        Ok(())
    }

    /// Returns the positions of the memories that have an embedding.
    #[cfg(feature = "cli")]
    pub fn embedded(&mut self) -> Stored<std::collections::HashSet<usize>> {
        let mut positions = std::collections::HashSet::new();
        self.store.begin_reading()?;
        let read = self.store.each_part(&self.name, EMBEDDINGS, &mut |number, _| {
            positions.insert(number as usize);
            Ok(())
        });
        self.store.abandon();
        read.map(|()| positions)
    }

    /// Adds or replaces the memories that `change` returns, in one transaction. `change` is given the latest
    /// stored memories, including other writers' changes.
    pub fn save(
        &mut self,
        memories: &mut Memories,
        change: impl FnOnce(&Memories) -> Result<Vec<Memory>, Diagnostic>,
    ) -> Stored {
        let changed =
            self.store.begin().and_then(|()| self.refresh(memories)).and_then(|()| change(memories));
        let result =
            changed.and_then(|changed| self.write(memories, changed).inspect_err(|_| self.version = None));
        result.inspect_err(|_| self.store.abandon())
    }

    fn write(&mut self, memories: &mut Memories, changed: Vec<Memory>) -> Stored {
        for memory in changed {
            memories
                .check(&memory)
                .map_err(|error| error.within(format_args!("the memory `{}`", memory.id)))?;
            let is_rewritten = memories.get(&memory.id).is_some_and(|old| old.content != memory.content);
            let (record, embedding) = (
                json!(memory).to_string(),
                memory.embedding.as_ref().and_then(|it| serde_json::to_string(it).ok()),
            );
            let number = memories.put(memory) as u64;
            self.store.put_part(&self.name, RECORDS, number, Some(&record))?;
            if is_rewritten || embedding.is_some() {
                self.store.put_part(&self.name, EMBEDDINGS, number, embedding.as_deref())?;
            }
        }
        let version = self.version.unwrap_or(0) + 1;
        self.store.put(&self.name, Some(&version.to_string()))?;
        self.version = Some(version);
        self.store.commit()
    }
}
