//! Who calls a function, and whom it calls.

use std::cmp::Reverse;

use crate::tree::CallTree;

/// Each list shares out the function's total, the heaviest first, by index into the tree's functions.
#[derive(Debug, Default, PartialEq)]
pub struct Neighbours {
    pub total: i64,
    /// None where the function is a root.
    pub callers: Vec<(Option<usize>, i64)>,
    /// None for the function's own code.
    pub callees: Vec<(Option<usize>, i64)>,
}

impl CallTree {
    /// In a recursion, the caller is that of the outermost call, and the callee that of the innermost.
    pub fn neighbours(&self, function: usize) -> Neighbours {
        // Index 0 stands for none.
        let [mut callers, mut callees] = [(); 2].map(|()| vec![0_i64; self.functions.len() + 1]);
        let mut around = Vec::<Option<(usize, usize)>>::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let own = match node.parent.and_then(|parent| around[parent]) {
                Some((caller, _)) if node.function == function => Some((caller, 0)),
                Some((caller, 0)) => Some((caller, node.function + 1)),
                None if node.function == function => {
                    Some((node.parent.map_or(0, |parent| self.nodes[parent].function + 1), 0))
                }
                inherited => inherited,
            };
            if let Some((caller, callee)) = own {
                callers[caller] = callers[caller].saturating_add(node.own);
                callees[callee] = callees[callee].saturating_add(node.own);
            }
            around.push(own);
        }
        let ranked = |values: &[i64]| {
            let numbered = values.iter().enumerate().map(|(index, value)| (index.checked_sub(1), *value));
            let mut ranked: Vec<_> = numbered.filter(|(_, value)| *value != 0).collect();
            ranked.sort_by_key(|(_, value)| Reverse(*value));
            ranked
        };
        let total = callers.iter().copied().fold(0, i64::saturating_add);
        Neighbours { total, callers: ranked(&callers), callees: ranked(&callees) }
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
        let found = tree.neighbours(index("f").unwrap());
        assert_eq!(found.total, 7);
        assert_eq!(found.callers, [(index("b"), 4), (index("a"), 3)]);
        assert_eq!(found.callees, [(index("g"), 4), (index("h"), 2), (None, 1)]);
    }
}
