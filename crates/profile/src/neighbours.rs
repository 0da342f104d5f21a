//! Who calls a function, and whom it calls.

use std::cmp::Reverse;

use crate::tree::CallTree;

/// A function's total in a call tree, divided once among its callers and once among its callees.
///
/// Each entry is an index into the tree's functions with its part of the total, the heaviest first.
#[derive(Debug, Default, PartialEq)]
pub struct Neighbours {
    pub total: i64,
    /// The caller `None` stands for the stacks of which the function is the root.
    pub callers: Vec<(Option<usize>, i64)>,
    /// The callee `None` stands for the function's own code.
    pub callees: Vec<(Option<usize>, i64)>,
}

/// The functions just above and just below the wanted one, on the path from the root to some node.
#[derive(Clone, Copy)]
struct Adjacent {
    caller: Option<usize>,
    callee: Option<usize>,
}

/// A sum for `None`, followed by one for each function of a tree.
struct Sums(Vec<i64>);

impl Sums {
    fn new(tree: &CallTree) -> Self {
        Self(vec![0; tree.functions.len() + 1])
    }

    fn add(&mut self, function: Option<usize>, value: i64) {
        let sum = &mut self.0[function.map_or(0, |function| function + 1)];
        *sum = sum.saturating_add(value);
    }

    fn total(&self) -> i64 {
        self.0.iter().copied().fold(0, i64::saturating_add)
    }

    fn ranked(&self) -> Vec<(Option<usize>, i64)> {
        let by_function = self.0.iter().enumerate().map(|(slot, sum)| (slot.checked_sub(1), *sum));
        let mut ranked: Vec<_> = by_function.filter(|(_, sum)| *sum != 0).collect();
        ranked.sort_by_key(|(_, sum)| Reverse(*sum));
        ranked
    }
}

impl CallTree {
    /// In a recursion, the caller is that of the outermost call, and the callee that of the innermost.
    pub fn neighbours(&self, function: usize) -> Neighbours {
        let mut callers = Sums::new(self);
        let mut callees = Sums::new(self);
        // A node has `None` if the function is not on its path.
        let mut by_node = Vec::<Option<Adjacent>>::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let is_wanted = node.function == function;
            let adjacent = match node.parent.and_then(|parent| by_node[parent]) {
                Some(above) if is_wanted => Some(Adjacent { callee: None, ..above }),
                Some(above) => Some(Adjacent { callee: above.callee.or(Some(node.function)), ..above }),
                None if is_wanted => {
                    let caller = node.parent.map(|parent| self.nodes[parent].function);
                    Some(Adjacent { caller, callee: None })
                }
                None => None,
            };
            if let Some(Adjacent { caller, callee }) = adjacent {
                callers.add(caller, node.own);
                callees.add(callee, node.own);
            }
            by_node.push(adjacent);
        }
        Neighbours { total: callers.total(), callers: callers.ranked(), callees: callees.ranked() }
    }
}

#[cfg(test)]
mod tests {
    use crate::{ReadOptions, Selection, TreeBuilder, read};

    #[test]
    fn recursion_counts_once_on_each_side() {
        let stacks = "a;f 1\na;f;g;f;h 2\nb;f;g 4\nb 8\n";
        let profile = read(&stacks.into(), &ReadOptions::default()).unwrap().items.remove(0).profile;
        let mut tree = TreeBuilder::new(profile.sample_types[0].clone(), None);
        tree.add(&profile, &Selection::default());
        let tree = tree.finish();
        let index = |name: &str| tree.functions.iter().position(|function| &*function.name == name);
        let neighbours = tree.neighbours(index("f").unwrap());
        assert_eq!(neighbours.total, 7);
        assert_eq!(neighbours.callers, [(index("b"), 4), (index("a"), 3)]);
        assert_eq!(neighbours.callees, [(index("g"), 4), (index("h"), 2), (None, 1)]);
    }
}
