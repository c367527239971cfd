//! The pages. Each has one function that reads what it needs in the user's name, and renders it.

mod audit;
mod buttons;
mod change;
mod config;
mod diff;
mod drift;
mod history;
mod layout;
mod list;
mod objects;
mod parts;
mod related;
mod rollout;
mod set;
mod verdict;

pub use layout::Page;

use super::{app::Context, route::Route};

pub async fn render(context: &Context, route: &Route) -> Page {
    let page = match route {
        Route::List => list::page(context).await,
        Route::Config(id) => config::page(context, id).await,
        Route::Rollback(id) => change::rollback_page(context, id).await,
        Route::Audit => audit::page(context).await,
    };
    page.unwrap_or_else(|problem| Page::of_problem(&problem))
}
