//! The form that filters a page, and its fields. Each field shows and sets one parameter of the query.

use indexmap::IndexSet;
use maud::{Markup, html};

use super::text;
use crate::dashboard::context::PageContext;

/// With more values than this, a field is searched instead of scrolled through.
const MAX_OPTIONS: usize = 20;
/// A searched field suggests this many values at a time, so that thousands do not swell the page.
const MAX_SUGGESTIONS: usize = 100;
/// The ages that a field for the start of a time suggests.
const SUGGESTED_AGES: [&str; 5] = ["1h", "24h", "7d", "30d", "90d"];

/// A form that loads the page again with the values of `fields`. A static site has none.
///
/// The parameters of the view and those in `kept` stay as they are, unless they have a field. Others are dropped.
pub fn filters(context: &PageContext, kept: &[&str], fields: Markup) -> Markup {
    form_for(context, context.page, kept, html! { (fields) button { "Apply" } })
}

/// As [`filters`], for a form that leads to `page` and has a button of its own.
pub fn form_for(context: &PageContext, page: &str, kept: &[&str], fields: Markup) -> Markup {
    if context.is_static_site() {
        return html! {};
    }
    let unchanged = context.params.only(kept).or(&context.view.params);
    let has_field = |key: &str| fields.0.contains(&format!(" name=\"{key}\""));
    html! {
        form.filters action=(page) {
            @for (key, value) in unchanged.iter().filter(|(key, _)| !has_field(key)) {
                input type="hidden" name=(key) value=(value);
            }
            (fields)
        }
    }
}

/// The field of one parameter. If the request's value was refused, it shows that value and the reason.
pub struct Field<'a> {
    context: &'a PageContext<'a>,
    key: &'a str,
    label: &'a str,
    value: Option<&'a str>,
}

impl<'a> Field<'a> {
    pub fn new(context: &'a PageContext, key: &'a str, label: &'a str) -> Self {
        Self { context, key, label, value: context.params.get(key) }
    }

    /// Shows the value that the page uses, where that need not be the parameter's.
    pub fn showing(self, value: &'a str) -> Self {
        Self { value: Some(value).filter(|value| !value.is_empty()), ..self }
    }

    pub fn search(&self) -> Markup {
        html! { label.grow { (self.label) input type="search" name=(self.key) value=[self.value]; } }
    }

    /// A drop-down list whose options are each a value and its label. The first one is the default.
    pub fn select(&self, options: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Markup {
        html! {
            label {
                (self.label)
                select name=(self.key) {
                    @for (value, label) in options {
                        @let value = value.as_ref();
                        option value=(value) selected[self.value == Some(value)] { (label.as_ref()) }
                    }
                }
            }
        }
    }

    /// Filters by one of `values`, or by none, which is called `blank_label`. Without values it is left out.
    ///
    /// The current value always shows, even if the data does not have it, so that the visitor can clear it.
    pub fn choice<T: AsRef<str>>(&self, blank_label: &str, values: impl IntoIterator<Item = T>) -> Markup {
        let values: Vec<T> = values.into_iter().collect();
        let mut listed: IndexSet<&str> = values.iter().map(T::as_ref).filter(|it| !it.is_empty()).collect();
        if listed.len() > MAX_OPTIONS {
            return self.suggesting(blank_label, &Vec::from_iter(listed));
        }
        listed.extend(self.value);
        if listed.is_empty() {
            return html! {};
        }
        let options = listed.into_iter().map(|value| (value, text::name(value)));
        self.select([("", blank_label.to_owned())].into_iter().chain(options))
    }

    /// A text field that suggests `values`. Of many, `filters.js` gets those that fit what is typed by asking
    /// for this page with the parameters `suggest` and `typed`.
    pub fn suggesting(&self, placeholder: &str, values: &[impl AsRef<str>]) -> Markup {
        self.input("", placeholder, values, values.len() > MAX_SUGGESTIONS)
    }

    /// As [`Self::suggesting`], for values that are fetched only when [`is_asked_for`] says so.
    pub fn suggesting_on_demand(&self, placeholder: &str, values: &[impl AsRef<str>]) -> Markup {
        self.input("", placeholder, values, true)
    }

    /// It suggests ages only for a time that is open, since they could lie after its end.
    pub fn since(&self, has_end: bool) -> Markup {
        self.input("time", "7d, or a date", if has_end { &[] } else { &SUGGESTED_AGES[..] }, false)
    }

    pub fn until(&self) -> Markup {
        self.input("time", "now", &[] as &[&str], false)
    }

    fn input(&self, class: &str, placeholder: &str, values: &[impl AsRef<str>], has_more: bool) -> Markup {
        let Self { context, key, label, value } = *self;
        let typed = context.params.get("typed").filter(|_| is_asked_for(context, key));
        let search = Search::for_text(typed.unwrap_or_default());
        let suggestions = values.iter().map(AsRef::as_ref).filter(|value| search.matches(&[value]));
        let list_id = format!("values-of-{key}");
        let reason = context.bad_fields.reason(key);
        let reason_id = reason.as_ref().map(|_| format!("problem-of-{key}"));
        html! {
            label {
                (label)
                input class=(class) name=(key) value=[value] placeholder=(placeholder) autocomplete="off"
                    list=[(has_more || !values.is_empty()).then_some(&list_id)] data-has-more[has_more]
                    aria-invalid=[reason.as_ref().map(|_| "true")] aria-describedby=[&reason_id]
                    autofocus[reason.is_some()];
            }
            datalist id=(list_id) { @for value in suggestions.take(MAX_SUGGESTIONS) { option value=(value); } }
            @if let Some(reason) = reason {
                p.problem id=[reason_id] role="alert" { (label) ": " (text::sentence(&reason)) }
            }
        }
    }
}

/// Whether this request is only for the suggestions of the field `key`.
pub fn is_asked_for(context: &PageContext, key: &str) -> bool {
    context.params.get("suggest") == Some(key)
}

/// The fields of the parameters `since` and `until`.
pub fn time_fields(context: &PageContext) -> Markup {
    let has_end = context.view.time.until.is_some();
    html! { (Field::new(context, "since", "Since").since(has_end)) (Field::new(context, "until", "Until").until()) }
}

/// The words in a search field. `list.js` searches in the same way.
pub struct Search {
    lowercase_words: Vec<String>,
}

impl Search {
    /// The search in the parameter `q`.
    pub fn of(context: &PageContext) -> Self {
        Self::for_text(context.params.get("q").unwrap_or_default())
    }

    pub fn for_text(text: &str) -> Self {
        Self { lowercase_words: text.to_lowercase().split_whitespace().map(str::to_owned).collect() }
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
