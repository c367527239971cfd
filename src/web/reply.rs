//! Responses, and the headers that every one of them has.

use axum::response::{AppendHeaders, Html, IntoResponse, Response};
use http::{HeaderValue, StatusCode, header};
use maud::Markup;

use crate::view::html::BASE_STYLE;

/// No inline script or style runs, nothing is loaded from elsewhere, and no other site may frame a page.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub fn html(status: StatusCode, page: Markup) -> Response {
    (status, Html(page.into_string())).into_response()
}

pub fn redirect(location: &str, cookies: &[String]) -> Response {
    let cookies = AppendHeaders(cookies.iter().map(|cookie| (header::SET_COOKIE, cookie.as_str())));
    (StatusCode::SEE_OTHER, [(header::LOCATION, location)], cookies).into_response()
}

/// Returns the file at this path, if there is one. They hold nothing about the cluster, and need no login.
pub fn asset(path: &str) -> Option<Response> {
    let (content_type, body) = match path {
        "/assets/base.css" => ("text/css; charset=utf-8", BASE_STYLE),
        "/assets/pages.css" => ("text/css; charset=utf-8", include_str!("assets/pages.css")),
        "/assets/live.js" => ("text/javascript; charset=utf-8", include_str!("assets/live.js")),
        "/assets/icon.svg" => ("image/svg+xml", include_str!("assets/icon.svg")),
        _ => return None,
    };
    Some(([(header::CONTENT_TYPE, content_type)], body).into_response())
}

pub fn with_security_headers(mut response: Response, is_https: bool) -> Response {
    let headers = response.headers_mut();
    for (name, value) in [
        ("content-security-policy", POLICY),
        ("cache-control", "no-store"),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        // With `no-referrer`, a browser would send `Origin: null` from this server's own forms.
        ("referrer-policy", "same-origin"),
        ("x-content-type-options", "nosniff"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
    if is_https {
        headers.insert(header::STRICT_TRANSPORT_SECURITY, HeaderValue::from_static("max-age=31536000"));
    }
    response
}
