//! The HTTP requests of one fetch. Each redirect is checked against the allowed prefixes, and gets only the credential
//! that is meant for its server.
//!
//! Everything here blocks, because the callers write to disk, unpack and parse as they go.

use std::{
    collections::{HashMap, hash_map::Entry},
    fs::File,
    io::Write,
    path::Path,
    time::SystemTime,
};

use bytes::Bytes;
use desiredconfig_http::{Body, Client, Incoming, RequestError, Roots, Route, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, Uri, header};
use http_body_util::{BodyExt, Full};
use sha2::{Digest, Sha256};

use super::{
    context::FetchContext,
    http_errors::{self, Authentication},
};
use crate::{address::Address, error::RenderError, limits::MIB};

const MAX_REDIRECTS: usize = 10;
const MAX_ETAG_BYTES: usize = 256;

pub struct HttpClient<'a> {
    context: &'a FetchContext,
    private_roots: Roots,
    /// Each origin has its own client, since the proxy depends on it. No connection outlives the fetch.
    clients: HashMap<Uri, Client<Full<Bytes>>>,
    /// A redirect within this origin needs no prefix.
    own_server: Option<Address>,
}

/// A response whose body has not been read.
pub struct HttpResponse<'a> {
    context: &'a FetchContext,
    /// The address that answered, after any redirects.
    pub address: Address,
    authentication: Authentication,
    inner: Response<Incoming>,
}

/// A body in memory.
pub struct Downloaded {
    pub bytes: Vec<u8>,
    pub digest: String,
}

impl<'a> HttpClient<'a> {
    pub fn new(context: &'a FetchContext) -> Result<Self, RenderError> {
        Ok(Self { context, private_roots: context.private_roots()?, clients: HashMap::new(), own_server: None })
    }

    /// Returns a client for a registry. An `oci://` prefix names repositories and not paths, so the registry may
    /// redirect to any path of its own.
    pub fn for_registry(context: &'a FetchContext, server: &Address) -> Result<Self, RenderError> {
        Ok(Self { own_server: Some(server.clone()), ..Self::new(context)? })
    }

    /// Posts a form. No redirect is followed, since the form holds a secret.
    pub fn post_form(&mut self, address: &Address, fields: &[(&str, &str)]) -> Result<HttpResponse<'a>, RenderError> {
        let form = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let content_type = HeaderValue::from_static("application/x-www-form-urlencoded");
        let headers = HeaderMap::from_iter([(header::CONTENT_TYPE, content_type)]);
        let response = self.send_once(&Method::POST, address.clone(), &headers, None, form.into())?;
        Ok(HttpResponse { authentication: Authentication::Sent, ..response })
    }

    /// Requests a file or a chart index. With an `etag`, the response may be 304 Not Modified.
    pub fn get(&mut self, address: &Address, etag: Option<&HeaderValue>) -> Result<HttpResponse<'a>, RenderError> {
        let context = self.context;
        context.access.check(address)?;
        let mut headers = HeaderMap::new();
        if let Some(etag) = etag {
            headers.insert(header::IF_NONE_MATCH, etag.clone());
        }
        self.send(&Method::GET, address, &headers, |target| context.credential.download_authorization(target))
    }

    /// Sends a request and follows its redirects. The caller must have checked that `first` is allowed.
    /// `authorization_for` returns the `Authorization` header for each address on the way.
    pub fn send(
        &mut self,
        method: &Method,
        first: &Address,
        headers: &HeaderMap,
        authorization_for: impl Fn(&Address) -> Option<String>,
    ) -> Result<HttpResponse<'a>, RenderError> {
        let mut address = first.clone();
        for _ in 0..=MAX_REDIRECTS {
            let authorization = authorization_for(&address);
            let response = self.send_once(method, address, headers, authorization.as_deref(), Bytes::new())?;
            address = match response.header("location") {
                Some(link) if response.status().is_redirection() => self
                    .redirect_target(&response.address, link)
                    .map_err(|error| error.context(format_args!("{} redirects", response.address)))?,
                _ => return Ok(response),
            };
        }
        Err(RenderError::permanent(format!("{first} redirects more than {MAX_REDIRECTS} times")))
    }

    fn redirect_target(&self, from: &Address, link: &str) -> Result<Address, RenderError> {
        let target = from.resolve_link(link)?;
        if !matches!(target.scheme(), "https" | "http") {
            return Err(RenderError::permanent("its target is not on the web"));
        }
        if !self.own_server.as_ref().is_some_and(|server| server.has_same_origin(&target)) {
            self.context.access.check(&target)?;
        }
        Ok(target)
    }

    fn send_once(
        &mut self,
        method: &Method,
        address: Address,
        headers: &HeaderMap,
        authorization: Option<&str>,
        body: Bytes,
    ) -> Result<HttpResponse<'a>, RenderError> {
        let mut request = Request::builder().method(method).uri(address.url.as_str());
        request = request.header(header::USER_AGENT, USER_AGENT);
        for (name, value) in headers {
            request = request.header(name, value);
        }
        if !headers.contains_key(header::ACCEPT) {
            request = request.header(header::ACCEPT, "*/*");
        }
        if let Some(authorization) = authorization {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        let request = request
            .body(Full::new(body))
            .map_err(|_| RenderError::permanent(format!("{address} or its credential is not valid in HTTP")))?;

        let context = self.context;
        context.time_left()?;
        let client = self.client_for(&address)?;
        match context.block_on(client.send(request)) {
            Some(Ok(inner)) => {
                let status = inner.status().as_u16();
                if matches!(status, 403 | 408 | 425 | 429 | 500..)
                    && let Some(wait) = http_errors::retry_after(inner.headers(), SystemTime::now())
                {
                    return Err(http_errors::asked_to_wait(&address, status, wait));
                }
                Ok(HttpResponse { context, address, authentication: Authentication::of(authorization), inner })
            }
            Some(Err(error)) => Err(http_errors::no_response(&address, &error)),
            None => Err(http_errors::timed_out(&address)),
        }
    }

    fn client_for(&mut self, address: &Address) -> Result<&Client<Full<Bytes>>, RenderError> {
        match self.clients.entry(address.origin()?) {
            Entry::Occupied(entry) => Ok(entry.into_mut()),
            Entry::Vacant(entry) => {
                let route = Route::to(entry.key(), self.private_roots.clone())?;
                Ok(entry.insert(Client::new(&route, Some(self.context.limits.silence_timeout()))))
            }
        }
    }
}

impl HttpResponse<'_> {
    pub fn status(&self) -> StatusCode {
        self.inner.status()
    }

    /// Returns a header, if it is there and is ASCII.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.inner.headers().get(name)?.to_str().ok()
    }

    /// Returns the `ETag`, if it is short enough to be kept.
    pub fn etag(&self) -> Option<HeaderValue> {
        let etag = self.header("etag").filter(|etag| etag.len() <= MAX_ETAG_BYTES)?;
        // A clone of the header would keep the connection's whole read buffer alive in the cache.
        HeaderValue::from_str(etag).ok()
    }

    /// Writes the body to a file, and returns its digest. It fails for any status but 200.
    pub fn save(self, path: &Path) -> Result<String, RenderError> {
        self.copy_body(&mut File::create(path)?, u64::MAX)
    }

    /// Reads a body of at most this many MiB. It fails for any status but 200.
    pub fn read(self, max_mib: u64) -> Result<Downloaded, RenderError> {
        let mut bytes = Vec::new();
        let digest = self.copy_body(&mut bytes, max_mib * MIB)?;
        Ok(Downloaded { bytes, digest })
    }

    fn copy_body(self, output: &mut impl Write, max_bytes: u64) -> Result<String, RenderError> {
        let Self { context, address, authentication, inner } = self;
        if inner.status() != StatusCode::OK {
            return Err(http_errors::bad_status(&address, inner.status().as_u16(), authentication));
        }
        let mut body = inner.into_body();
        let announced_bytes = body.size_hint().lower();
        if announced_bytes > context.bytes_left() {
            return Err(context.limits.download_exceeded());
        }
        let mut hash = Sha256::new();
        let mut total_bytes = 0;
        while let Some(frame) = context.block_on(body.frame()).ok_or_else(|| context.timeout_error())? {
            context.time_left()?;
            let frame = frame.map_err(|error| {
                RenderError::transient(format!("the download of {address} broke off: {}", RequestError::new(&error)))
            })?;
            // A frame without data holds trailers.
            let Some(chunk) = frame.data_ref() else { continue };
            total_bytes += chunk.len() as u64;
            if total_bytes > max_bytes {
                return Err(RenderError::permanent(format!(
                    "{address} is larger than the limit of {} MiB",
                    max_bytes / MIB
                )));
            }
            context.count_download(chunk.len() as u64)?;
            hash.update(chunk);
            output.write_all(chunk)?;
        }
        Ok(format!("sha256:{:x}", hash.finalize()))
    }
}
