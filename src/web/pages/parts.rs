//! Small parts that several pages have.

use jiff::Timestamp;
use maud::{Markup, html};

use crate::{
    view::html::Text,
    web::{app::Context, jobs::JobState, route::Params, row::State},
};

/// Every state has a sign and a word beside its colour.
pub fn badge(state: State) -> Markup {
    mark(state, state.label())
}

/// Returns these words with the sign and the colour of a state.
pub fn mark(like: State, words: &str) -> Markup {
    html! { span.state.(like.slug()) { (words) } }
}

/// The script shows the time as an age. Text that is no time is shown as it is.
pub fn time(text: &str) -> Markup {
    text.parse().map_or_else(|_| html! { (Text(text)) }, timestamp)
}

pub fn timestamp(time: Timestamp) -> Markup {
    let text = time.strftime("%F %T UTC").to_string();
    html! { time datetime=(format!("{time:.0}")) title=(text) { (text) } }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn form_token(context: &Context) -> Markup {
    html! { input type="hidden" name="form_token" value=(context.user.form_token); }
}

/// `tone` is `warning` or `error`.
pub fn notice(tone: &str, title: &str, text: &str) -> Markup {
    html! { p.notice.(tone) { strong { (title) } " " (Text(text)) } }
}

/// Returns a job's result, or what is being done to get it.
pub fn job(state: &JobState, doing: &str) -> Markup {
    match state {
        JobState::Running(progress) => html! {
            p.loading role="status" {
                (mark(State::Progressing, doing)) " " span.muted { (Text(progress)) }
                noscript { " " a href="" { "Load the page again" } }
            }
        },
        JobState::Done(result) => match &**result {
            Ok(rendered) => rendered.markup.clone(),
            Err(problem) => html! {
                p.notice.error { strong { (problem.title) "." } " " (Text(&problem.cause)) " " a href="" { "Try again" } }
            },
        },
    }
}

/// Returns the items of the page that the parameters ask for, and the links to its neighbours. `anchor` is the id of the
/// element that those lead to.
pub fn paged<'a, T>(items: &'a [T], size: usize, params: &Params, path: &str, anchor: &str) -> (&'a [T], Markup) {
    paged_by(items, size, params.get("page"), |number| format!("{}#{anchor}", params.with("page", number).url(path)))
}

/// Does the same for the page whose number is `asked`. `link` returns the address of another.
pub fn paged_by<'a, T>(items: &'a [T], size: usize, asked: &str, link: impl Fn(usize) -> String) -> (&'a [T], Markup) {
    let last = items.len().div_ceil(size).max(1);
    let number = asked.parse().unwrap_or(1).clamp(1, last);
    let range = (number - 1) * size..(number * size).min(items.len());
    let links = html! {
        @if last > 1 {
            nav.pager aria-label="Pages" {
                span.muted { (range.start + 1) "–" (range.end) " of " (items.len()) }
                @if number > 1 { a.button rel="prev" href=(link(number - 1)) { "Previous" } }
                @if number < last { a.button rel="next" href=(link(number + 1)) { "Next" } }
            }
        }
    };
    (&items[range], links)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_page_number_gives_the_nearest_page() {
        let items = [1, 2, 3, 4, 5];
        for (query, shown) in
            [("", &[1, 2][..]), ("page=0", &[1, 2]), ("page=-1", &[1, 2]), ("page=2", &[3, 4]), ("page=99", &[5])]
        {
            assert_eq!(paged(&items, 2, &Params::parse(query.as_bytes()), "/", "main").0, shown, "{query}");
        }
        assert!(paged::<u8>(&[], 2, &Params::parse(b"page=2"), "/", "main").0.is_empty());
    }
}
