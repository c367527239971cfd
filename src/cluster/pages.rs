//! Lists a collection in pages of about the same number of bytes, however large its objects are.

use kube::api::ListParams;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    client::Client,
    error::ApiError,
    limits::{MAX_LIST_PAGES, ObjectBudget, exceeded},
    request::Request,
    resource::Metadata,
};

const TARGET_PAGE_BYTES: usize = 1 << 20;
const FIRST_PAGE_ITEMS: usize = 50;
const MIN_PAGE_ITEMS: usize = 10;
const MAX_PAGE_ITEMS: usize = 500;

/// A list that has yet to be read.
pub(super) struct PagedList<'a> {
    pub client: &'a Client,
    pub collection: &'a kube::core::Request,
    /// The selectors. The limit and the continue token are overwritten.
    pub params: ListParams,
    /// The user to impersonate.
    pub user: Option<&'a str>,
    pub accept: &'static str,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: ListMeta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListMeta {
    resource_version: String,
    #[serde(rename = "continue")]
    continue_token: String,
}

impl PagedList<'_> {
    /// Calls `visit` with each object, and returns the resource version of the list.
    pub async fn for_each(self, mut visit: impl FnMut(&Metadata, &RawValue)) -> Result<String, ApiError> {
        let mut params = self.params;
        let is_limited = self.client.is_from_secret();
        let mut limit = FIRST_PAGE_ITEMS;
        let mut pages = 0;
        let mut budget = ObjectBudget::default();
        loop {
            pages += 1;
            if is_limited && pages > MAX_LIST_PAGES {
                return Err(exceeded(&format!("a list of more than {MAX_LIST_PAGES} pages")));
            }
            params.limit = u32::try_from(limit).ok();
            let request =
                Request::new("list", self.collection.list(&params)).accept(self.accept).impersonate(self.user);
            let body = self.client.send(request).await?;
            let page: Page = serde_json::from_slice(&body).map_err(|error| ApiError::unreadable(&error))?;
            for object in page.items.into_iter().flatten() {
                let metadata = Metadata::parse(object)?;
                if is_limited {
                    budget.spend(&metadata)?;
                }
                visit(&metadata, object);
            }
            if page.metadata.continue_token.is_empty() {
                return Ok(page.metadata.resource_version);
            }
            params.continue_token = Some(page.metadata.continue_token);
            limit = (limit * TARGET_PAGE_BYTES / body.len().max(1)).clamp(MIN_PAGE_ITEMS, MAX_PAGE_ITEMS);
        }
    }
}
