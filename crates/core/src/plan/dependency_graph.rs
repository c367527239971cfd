//! The `dependsOn` graph of all configs, and its cycles.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use crate::model::ConfigId;

type Edges = HashMap<ConfigId, HashSet<ConfigId>>;

/// The graph keeps its cycles up to date with each edit, without searching all configs.
#[derive(Default)]
pub struct Graph {
    needs: Edges,
    needed_by: Edges,
    /// The component of each config that is on a cycle.
    components: HashMap<ConfigId, Arc<Component>>,
}

/// A strongly connected component: each of its configs can be reached from every other.
#[derive(Default)]
pub struct Component {
    /// One of the configs, which identifies the component.
    first: Option<ConfigId>,
    pub configs: Vec<ConfigId>,
    pub namespaces: HashSet<Arc<str>>,
}

/// Yields each config that can be reached from `from`, once for every edge that leads to it.
fn reachable<'a>(edges: &'a Edges, from: &'a ConfigId) -> impl Iterator<Item = &'a ConfigId> {
    let (mut seen, mut stack) = (HashSet::new(), Vec::from_iter(edges.get(from).map(HashSet::iter)));
    std::iter::from_fn(move || {
        loop {
            let Some(id) = stack.last_mut()?.next() else {
                stack.pop();
                continue;
            };
            if seen.insert(id) {
                stack.extend(edges.get(id).map(HashSet::iter));
            }
            return Some(id);
        }
    })
}

impl Graph {
    pub fn dependents(&self, id: &ConfigId) -> impl Iterator<Item = &ConfigId> {
        self.needed_by.get(id).into_iter().flatten()
    }

    pub fn count_dependencies(&self, id: &ConfigId) -> usize {
        self.needs.get(id).map_or(0, HashSet::len)
    }

    /// Returns the component of two configs if they are on a cycle with each other.
    pub fn component_of(&self, one: &ConfigId, other: &ConfigId) -> Option<&Arc<Component>> {
        let component = self.components.get(one)?;
        (component.first == self.components.get(other)?.first).then_some(component)
    }

    /// Replaces a config's dependencies, and returns the configs whose cycles may have changed.
    pub fn set(&mut self, id: &ConfigId, needs: HashSet<ConfigId>) -> HashSet<ConfigId> {
        if self.needs.get(id).map_or(needs.is_empty(), |known| *known == needs) {
            return HashSet::new();
        }
        for former in self.needs.remove(id).into_iter().flatten() {
            let is_last = self.needed_by.get_mut(&former).is_some_and(|others| others.remove(id) && others.is_empty());
            if is_last {
                self.needed_by.remove(&former);
            }
        }
        for needed in &needs {
            self.needed_by.entry(needed.clone()).or_default().insert(id.clone());
        }
        if !needs.is_empty() {
            self.needs.insert(id.clone(), needs);
        }

        let former = self.components.get(id).cloned().unwrap_or_default();
        let mut changed: HashSet<_> = former.configs.iter().cloned().collect();
        for config in &changed {
            self.components.remove(config);
        }
        let candidates = former.configs.iter().chain(self.cycle_candidates(id)).collect();
        for component in self.find_components(&candidates) {
            if component.configs.contains(id) {
                changed.extend(component.configs.iter().cloned());
            }
            self.components.extend(component.configs.iter().map(|config| (config.clone(), component.clone())));
        }
        changed
    }

    /// Returns every config that is on a cycle with this one, and perhaps more. It searches forwards and backwards in
    /// step and stops when either search ends, so a new link at either end of a long chain is cheap.
    fn cycle_candidates<'a>(&'a self, id: &'a ConfigId) -> HashSet<&'a ConfigId> {
        let mut searches = [&self.needs, &self.needed_by].map(|edges| (reachable(edges, id), HashSet::new()));
        loop {
            for (search, seen) in &mut searches {
                match search.next() {
                    Some(next) => drop(seen.insert(next)),
                    None if seen.contains(id) => return std::mem::take(seen),
                    None => return HashSet::new(),
                }
            }
        }
    }

    /// Runs Kosaraju's algorithm on these configs, and leaves out those that are on no cycle.
    fn find_components(&self, within: &HashSet<&ConfigId>) -> Vec<Arc<Component>> {
        let (mut unseen, mut finished) = (within.clone(), Vec::new());
        let mut stack: Vec<_> = within.iter().map(|id| (*id, false)).collect();
        while let Some((id, is_finished)) = stack.pop() {
            if is_finished {
                finished.push(id);
            } else if unseen.remove(id) {
                stack.push((id, true));
                stack.extend(self.needs.get(id).into_iter().flatten().map(|needed| (needed, false)));
            }
        }
        let (mut unseen, mut components) = (within.clone(), Vec::new());
        for first in finished.into_iter().rev() {
            let (mut stack, mut configs) = (vec![first], Vec::new());
            while let Some(id) = stack.pop() {
                if unseen.remove(id) {
                    configs.push(id.clone());
                    stack.extend(self.dependents(id));
                }
            }
            let needs_itself = || self.needs.get(first).is_some_and(|needs| needs.contains(first));
            if configs.len() > 1 || (configs.len() == 1 && needs_itself()) {
                let namespaces = configs.iter().map(|config| config.namespace.clone()).collect();
                components.push(Component { first: Some(first.clone()), configs, namespaces }.into());
            }
        }
        components
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(number: usize) -> ConfigId {
        ConfigId::new("n", &number.to_string())
    }

    #[test]
    fn after_any_edits_the_cycles_match_a_full_search_and_every_affected_config_is_returned() {
        let (mut random, mut graph) = (fastrand::Rng::with_seed(1), Graph::default());
        let ids: Vec<_> = (0..8).map(id).collect();
        let partners =
            |graph: &Graph, one| ids.iter().map(|other| graph.component_of(one, other).is_some()).collect::<Vec<_>>();
        for _ in 0..1000 {
            let before: Vec<_> = ids.iter().map(|one| partners(&graph, one)).collect();
            let needs = (0..random.usize(..3)).map(|_| id(random.usize(..8))).collect();
            let changed = graph.set(&id(random.usize(..8)), needs);
            let leads = |from, to: &ConfigId| reachable(&graph.needs, from).any(|found| found == to);
            for (one, before) in ids.iter().zip(before) {
                let searched: Vec<_> = ids.iter().map(|other| leads(one, other) && leads(other, one)).collect();
                assert_eq!(partners(&graph, one), searched);
                assert!(searched == before || changed.contains(one));
            }
        }
        ids.iter().for_each(|id| drop(graph.set(id, HashSet::new())));
        assert!(graph.needs.is_empty() && graph.needed_by.is_empty() && graph.components.is_empty());
    }

    /// A search of the whole chain for each link would take many minutes.
    #[test]
    fn a_long_chain_is_built_from_either_end_and_closed() {
        const LINKS: usize = 20_000;
        for links in [Vec::from_iter(1..LINKS), Vec::from_iter((1..LINKS).rev())] {
            let mut graph = Graph::default();
            assert!(links.into_iter().all(|link| graph.set(&id(link), [id(link - 1)].into()).is_empty()));
            assert_eq!(graph.set(&id(0), [id(LINKS - 1)].into()).len(), LINKS);
        }
    }
}
