//! Lists a collection in pages of about the same number of bytes, however large its objects are.

use kube::api::ListParams;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{client::Client, error::ApiError, request::Request, resource::Metadata};

pub(super) struct Pages<'a> {
    pub client: &'a Client,
    pub collection: &'a kube::core::Request,
    pub selection: ListParams,
    pub user: Option<&'a str>,
    pub accept: &'static str,
}

impl Pages<'_> {
    const PAGE_BYTES: usize = 1 << 20;

    /// Gives the resource version of the list.
    pub async fn each(self, mut visit: impl FnMut(&Metadata, &RawValue)) -> Result<String, ApiError> {
        #[derive(Deserialize)]
        struct Page<'a> {
            metadata: Position,
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Position {
            resource_version: String,
            r#continue: String,
        }
        let (mut options, mut limit) = (self.selection, 50);
        loop {
            options.limit = u32::try_from(limit).ok();
            let body = self
                .client
                .send(Request::new("list", self.collection.list(&options)).accept(self.accept).impersonate(self.user))
                .await?;
            let page: Page = serde_json::from_slice(&body).map_err(|error| ApiError::unreadable(&error))?;
            for object in page.items.into_iter().flatten() {
                visit(&Metadata::of(object)?, object);
            }
            if page.metadata.r#continue.is_empty() {
                return Ok(page.metadata.resource_version);
            }
            options.continue_token = Some(page.metadata.r#continue);
            limit = (limit * Self::PAGE_BYTES / body.len().max(1)).clamp(10, 500);
        }
    }
}
