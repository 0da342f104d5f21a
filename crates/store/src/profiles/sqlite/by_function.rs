//! A map from the row ids of functions, for adding up millions of rows.

use foldhash::HashMap;

const IDS_PER_PAGE: i64 = 32;

/// Blobs list their functions by id. So values of neighbouring ids share a page, and a blob goes through memory
/// in order. A plain hash map would miss the CPU's cache at each row, once there are many functions.
pub struct ByFunction<T> {
    pages: HashMap<i64, Box<[Option<T>; IDS_PER_PAGE as usize]>>,
}

impl<T: Default> ByFunction<T> {
    pub fn new() -> Self {
        Self { pages: HashMap::default() }
    }

    #[inline(always)]
    pub fn get_or_default(&mut self, id: i64) -> &mut T {
        let page = self.pages.entry(id.div_euclid(IDS_PER_PAGE)).or_default();
        page[id.rem_euclid(IDS_PER_PAGE) as usize].get_or_insert_default()
    }

    /// The memory of its pages.
    pub fn bytes(&self) -> usize {
        self.pages.len() * size_of::<[Option<T>; IDS_PER_PAGE as usize]>()
    }

    pub fn get(&self, id: i64) -> Option<&T> {
        self.pages.get(&id.div_euclid(IDS_PER_PAGE))?[id.rem_euclid(IDS_PER_PAGE) as usize].as_ref()
    }

    /// In the order of the ids.
    pub fn iter(&self) -> impl Iterator<Item = (i64, &T)> {
        let mut pages: Vec<_> = self.pages.iter().collect();
        pages.sort_unstable_by_key(|(number, _)| **number);
        pages.into_iter().flat_map(|(number, page)| {
            (0..)
                .zip(page.iter())
                .filter_map(move |(place, value)| Some((number * IDS_PER_PAGE + place, value.as_ref()?)))
        })
    }
}
