//! Takes each request through the checks, in one place, so that no page can be added without them.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::Request,
    response::{IntoResponse, Response},
};
use http::{HeaderMap, Method, StatusCode, header};
use tokio::{net::TcpListener, time::timeout};

use super::{
    actions,
    app::{App, Context},
    auth::{Login, NoSession, check_form, check_host},
    jobs::Visit,
    live,
    pages::{self, Page},
    problem::Problem,
    reply,
    route::{CALLBACK_PATH, LOGOUT_PATH, Params, Route},
};

const MAX_FORM_BYTES: usize = 4096;
const FORM_TIMEOUT: Duration = Duration::from_secs(10);
/// A browser soon gets a page which says that a diff or an audit is under way, and the result follows.
const BROWSER_PATIENCE: Duration = Duration::from_millis(700);
/// Any other client gets no updates, so it is made to wait for the result.
const CLIENT_PATIENCE: Duration = Duration::from_secs(120);

pub async fn serve(listener: TcpListener, app: App) -> std::io::Result<()> {
    let app = Arc::new(app);
    let handle = move |request: Request| async move {
        let response = respond(&app, request)
            .await
            .unwrap_or_else(|problem| reply::html(problem.status, Page::of_problem(&problem).document(None, None)));
        reply::with_security_headers(response, app.public_url.scheme() == "https")
    };
    axum::serve(listener, Router::new().fallback(handle)).await
}

async fn respond(app: &Arc<App>, request: Request) -> Result<Response, Problem> {
    let (head, body) = request.into_parts();
    let (path, headers) = (head.uri.path(), &head.headers);
    // The kubelet asks by the pod's address.
    if path == "/healthz" && matches!(app.login, Login::Oidc(_)) {
        return Ok("ok\n".into_response());
    }
    check_host(headers, &app.public_url)?;
    let is_read = [Method::GET, Method::HEAD].contains(&head.method);
    if !is_read && head.method != Method::POST {
        return Err(Problem::new(StatusCode::METHOD_NOT_ALLOWED, "Not allowed", "Only GET and POST are served."));
    }
    let params = Params::parse(head.uri.query().unwrap_or_default().as_bytes());
    let wants_updates = headers.get(header::ACCEPT).is_some_and(|accept| accept == "text/event-stream");
    if is_read && let Some(response) = without_session(app, path, &params, headers).await? {
        return Ok(response);
    }

    let user = match (app.login.user(headers), Route::parse(path)) {
        (Ok(user), _) => user,
        (Err(reason), _) if is_read && wants_updates => {
            return Ok(live::refusal(&app.login.signed_out(reason), reason));
        }
        (Err(_), Some(_)) if is_read => return app.login.challenge(&params.url(path)).await,
        (Err(reason), Some(_)) => {
            let problem = app.login.signed_out(reason);
            return Err(Problem { cause: format!("{} Nothing was changed.", problem.cause), ..problem });
        }
        (Err(reason), None) => return Err(app.login.signed_out(reason).link("Sign in", "/")),
    };
    let patience = if headers.contains_key("sec-fetch-mode") { BROWSER_PATIENCE } else { CLIENT_PATIENCE };
    let context = Context { app: app.clone(), user, params, visit: Visit::Load(patience) };
    if !is_read {
        return post(&context, path, headers, body).await;
    }
    let route = Route::parse(path).ok_or_else(no_such_page)?;
    if wants_updates {
        return Ok(live::updates(Context { visit: Visit::Update, ..context }, route));
    }
    let page = pages::render(&context, &route).await;
    Ok(reply::html(page.status, page.document(Some(&context), Some(&route))))
}

/// Answers the requests that come before a login, or that are part of one.
async fn without_session(
    app: &App,
    path: &str,
    params: &Params,
    headers: &HeaderMap,
) -> Result<Option<Response>, Problem> {
    if let (Login::Oidc(oidc), CALLBACK_PATH) = (&app.login, path) {
        return oidc.finish(headers, params).await.map(Some);
    }
    let clean_url = format!("{}{}", app.public_url.origin().ascii_serialization(), params.with("token", "").url(path));
    Ok(reply::asset(path).or_else(|| app.login.take_token(params, &clean_url)))
}

async fn post(context: &Context, path: &str, headers: &HeaderMap, body: Body) -> Result<Response, Problem> {
    let Ok(Ok(body)) = timeout(FORM_TIMEOUT, to_bytes(body, MAX_FORM_BYTES)).await else {
        return Err(Problem::new(
            StatusCode::BAD_REQUEST,
            "Nothing was changed",
            "The form is too large, or incomplete.",
        ));
    };
    let form = Params::parse(&body);
    check_form(headers, &form, &context.user, &context.app.public_url)?;
    match (Route::parse(path), &context.app.login) {
        (Some(Route::Config(id)), _) => Ok(actions::take(context, &id, &form).await),
        (None, Login::Oidc(oidc)) if path == LOGOUT_PATH => {
            let cookie = oidc.sign_out(&context.user);
            let signed_out = context.app.login.signed_out(NoSession::Ended).link("Sign in", "/");
            let page = reply::html(StatusCode::OK, Page::of_problem(&signed_out).document(None, None));
            Ok(([(header::SET_COOKIE, cookie)], page).into_response())
        }
        _ => Err(no_such_page()),
    }
}

fn no_such_page() -> Problem {
    Problem::new(StatusCode::NOT_FOUND, "There is no such page", "The address may be cut short or misspelt.")
}
