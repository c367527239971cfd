//! Notifications that link to the web view.

use serde_json::{Value, json};
use testbed::{Cluster, Operator, Remotes, WebResponse, WebView, eventually, text};

use crate::BINARY;
use crate::objects::config_map;

#[test]
fn a_notification_leads_to_its_page_and_the_list_says_when_the_operator_is_missing() {
    let (cluster, chat) = (Cluster::start(), Remotes::start());
    let view = WebView::start(&cluster, BINARY, &[]);
    let visitor = view.visitor();
    eventually("the list says so", || visitor.get(&view.url("/")).text.contains("The operator is not installed"));
    assert!(visitor.get(&view.url("/audit")).text.contains("Checked 0 releases"));

    chat.route(|_| Some(WebResponse::new(200, "")));
    let url_file = cluster.dir().join("url");
    std::fs::write(&url_file, format!("{}/chat", chat.url)).unwrap();
    let flags = ["--notify-url-file", url_file.to_str().unwrap(), "--ui-url", &view.url("")];
    let config = Operator::builder(&cluster, BINARY).trust_all().flags(&flags).start().config("linked");
    config.set(json!({"resources": [config_map("settings", "a")]}));
    eventually("a notification", || !chat.requests().is_empty());
    let post: Value = serde_json::from_slice(&chat.requests()[0].body).unwrap();
    assert!(text(&post["text"]).ends_with(&view.url("/configs/linked/config")), "{post}");
    assert_eq!(visitor.get(text(&post["url"])).code, 200);
    eventually("the list has it", || visitor.get(&view.url("/")).text.contains("/configs/linked/config"));
}
