//! The form that filters a page, and its fields. Each field shows and sets one parameter of the query.

use indexmap::IndexSet;
use maud::{Markup, html};

use super::text;
use crate::dashboard::context::PageContext;

/// A drop-down list stops here, so that thousands of packages or transactions do not swell the page.
const MAX_OPTIONS: usize = 300;
/// The ages that the field `since` suggests.
const SUGGESTED_AGES: [&str; 5] = ["1h", "24h", "7d", "30d", "90d"];

/// A form that loads the page again with the values of `fields`. A static site has none.
///
/// The parameters in `kept` have no visible field, and stay as they are. All others are dropped.
pub fn filters(context: &PageContext, kept: &[&str], fields: Markup) -> Markup {
    if context.is_static_site() {
        return html! {};
    }
    html! {
        form.filters action=(context.page) {
            @for (key, value) in context.params.only(kept).iter() {
                input type="hidden" name=(key) value=(value);
            }
            (fields)
            button { "Apply" }
        }
    }
}

/// The field of the parameter `q`.
pub fn search_field(context: &PageContext, label: &str) -> Markup {
    html! { label.grow { (label) input type="search" name="q" value=[context.params.get("q")]; } }
}

/// The words in a page's search field, for finding benchmarks.
pub struct Search {
    lowercase_words: Vec<String>,
}

impl Search {
    pub fn of(context: &PageContext) -> Self {
        let search = context.params.get("q").unwrap_or_default().to_lowercase();
        Self { lowercase_words: search.split_whitespace().map(str::to_owned).collect() }
    }

    /// Whether each word occurs in one of `texts`, in upper or lower case.
    pub fn matches(&self, texts: &[&str]) -> bool {
        if self.lowercase_words.is_empty() {
            return true;
        }
        let text = texts.join(" ").to_lowercase();
        // People paste `BenchmarkParse` from Go's output, but the stored name is `Parse`.
        self.lowercase_words.iter().all(|word| text.contains(word.strip_prefix("benchmark").unwrap_or(word)))
    }
}

/// A drop-down list that filters by one of `values`. Its first option, `blank_label`, does not filter.
///
/// The list is left out when there is nothing to choose between. The current value is always an option, even
/// if the data does not have it, so that the visitor can see it and clear it.
pub fn filter_select<T: AsRef<str>>(
    context: &PageContext,
    key: &str,
    label: &str,
    blank_label: &str,
    values: impl IntoIterator<Item = T>,
) -> Markup {
    let current = context.params.get(key);
    let values: Vec<T> = values.into_iter().collect();
    let mut listed: IndexSet<&str> =
        values.iter().map(T::as_ref).filter(|value| !value.is_empty()).take(MAX_OPTIONS).collect();
    listed.extend(current);
    if listed.len() <= 1 && current.is_none() {
        return html! {};
    }
    let mut options = vec![("", blank_label.to_owned())];
    options.extend(listed.into_iter().map(|value| (value, text::name(value))));
    select(context, key, label, options)
}

/// A drop-down list whose options are each a value and its label. The first one is the default.
pub fn select(
    context: &PageContext,
    key: &str,
    label: &str,
    options: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
) -> Markup {
    let current = context.params.get(key);
    html! {
        label {
            (label)
            select name=(key) {
                @for (value, option_label) in options {
                    @let value = value.as_ref();
                    option value=(value) selected[current == Some(value)] { (option_label.as_ref()) }
                }
            }
        }
    }
}

/// The fields of the parameters `since` and `until`.
pub fn time_fields(context: &PageContext) -> Markup {
    let since = context.params.get("since");
    let until = context.params.get("until");
    html! {
        label { "Since" input.time name="since" list="ages" placeholder="7d, a date" value=[since]; }
        label { "Until" input.time name="until" placeholder="now" value=[until]; }
        datalist #ages { @for age in SUGGESTED_AGES { option value=(age); } }
    }
}
