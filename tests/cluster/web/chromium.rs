//! Drives a headless Chromium through WebDriver. `chromedriver` must be on `PATH`, and finds the browser.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use serde_json::{Value, json};
use testbed::{Process, TempFolder, Visitor, WAIT_TIMEOUT, eventually, free_port, http_get, text, wait_until};

const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1100,600",
];

pub struct Chromium {
    session_url: String,
    _driver: (Process, TempFolder),
}

impl Chromium {
    pub fn start() -> Self {
        let (port, folder) = (free_port(), TempFolder::new("chromium"));
        let driver =
            Process::spawn(Command::new("chromedriver").arg(format!("--port={port}")), folder.path().join("log"));
        eventually("chromedriver answers", || http_get(port, "/status").is_some());
        let mut flags = FLAGS.map(str::to_owned).to_vec();
        flags.push(format!("--user-data-dir={}", folder.path().join("profile").display()));
        // Chromium's sandbox does not start for root.
        if folder.path().metadata().unwrap().uid() == 0 {
            flags.push("--no-sandbox".into());
        }
        let options = json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let url = format!("http://127.0.0.1:{port}/session");
        let session = call(&url, &json!({"capabilities": {"alwaysMatch": options}})).unwrap();
        Self { session_url: format!("{url}/{}", text(&session["sessionId"])), _driver: (driver, folder) }
    }

    fn command(&self, path: &str, body: Value) -> Result<Value, String> {
        call(&format!("{}/{path}", self.session_url), &body)
    }

    pub fn open(&self, url: &str) {
        self.command("url", json!({"url": url})).unwrap();
    }

    /// Returns the value of a JavaScript expression, or null while there is no page to evaluate it in.
    pub fn value(&self, expression: &str) -> Value {
        self.command("execute/sync", json!({"script": format!("return {expression}"), "args": []})).unwrap_or_default()
    }

    #[track_caller]
    pub fn wait_for(&self, expression: &str) {
        let holds = wait_until(WAIT_TIMEOUT, || self.value(expression) == true);
        assert!(holds, "never true: {expression}\n{}", text(&self.value("document.body.innerText")));
    }

    /// Waits until these words can be seen.
    #[track_caller]
    pub fn wait_to_see(&self, words: &str) {
        self.wait_for(&format!("document.body.innerText.includes({})", json!(words)));
    }

    /// Clicks the link, button or summary with these words, as soon as a user could.
    #[track_caller]
    pub fn click(&self, words: &str) {
        let path = format!("//*[self::a or self::button or self::summary][contains(., '{words}')]");
        let click = || {
            let element = self.command("element", json!({"using": "xpath", "value": path}))?;
            let id = element.as_object().and_then(|element| element.values().next()).map(text).unwrap_or_default();
            self.command(&format!("element/{id}/click"), json!({}))
        };
        let has_clicked = wait_until(WAIT_TIMEOUT, || click().is_ok());
        assert!(has_clicked, "cannot click {words}:\n{}", text(&self.value("document.body.innerText")));
    }

    /// Presses these keys, wherever the focus is.
    pub fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": Value::from_iter(strokes)});
        self.command("actions", json!({"actions": [keyboard]})).unwrap();
    }

    /// Returns the errors in the console, among them whatever the content security policy has refused.
    pub fn errors(&self) -> Value {
        self.command("se/log", json!({"type": "browser"})).unwrap()
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        // After a failure, the testbed's watchdog ends the browser.
        if !std::thread::panicking() {
            Visitor::default().send("DELETE", &self.session_url, &[], "");
        }
    }
}

fn call(url: &str, body: &Value) -> Result<Value, String> {
    let reply = Visitor::default().send("POST", url, &[("content-type", "application/json")], &body.to_string());
    if reply.code == 200 {
        Ok(serde_json::from_str::<Value>(&reply.text).unwrap()["value"].take())
    } else {
        Err(reply.text)
    }
}
