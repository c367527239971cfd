//! The main jobs, in a real browser. They are one test, since starting the browser takes longest.

use serde_json::json;
use testbed::{Config, WebView, items};

use super::chromium::Chromium;
use crate::objects::config_map;
use crate::person::{edit, wait_value};
use crate::{BINARY, bare};

const ENTER: &str = "\u{e007}";
const ESCAPE: &str = "\u{e00c}";

#[test]
fn an_engineer_finds_a_config_approves_its_change_rolls_it_back_and_pauses_it() {
    let config = Config::new(bare(), "web-browser", "checkout");
    let change_to = |value| config.set(json!({"resources": [config_map("settings", value)]}));
    change_to("first").wait_for("Ready");
    let mut view = WebView::start(config.cluster(), BINARY, &["--watch-namespace", "web-browser"]);
    let browser = Chromium::start();
    browser.open(&view.link);
    browser.wait_for("location.search === '' && document.documentElement.dataset.connection === 'live'");

    // An update keeps what is being typed.
    browser.press("/checkoutx");
    browser.wait_to_see("Nothing matches");
    browser.press("\u{e003}");
    config.set(json!({"approval": "Manual"}));
    change_to("second");
    browser.wait_to_see("Needs approval");
    browser.wait_for("document.activeElement.value === 'checkout' && location.search === '?q=checkout'");
    browser.press(&format!("{ESCAPE}j{ENTER}"));
    browser.wait_to_see("+ second");

    // The button does not pass to a change that has taken the place of the one that was opened.
    change_to("third");
    browser.wait_to_see("Another change has taken the place");
    browser.wait_for("!document.body.innerText.includes('Approve this change')");
    browser.click("Review the new one");
    browser.wait_to_see("+ third");
    browser.click("Approve this change");
    wait_value(&config, "settings", "third");
    browser.wait_to_see("approved by admin");

    // An update keeps a diff folded, and the page where it was scrolled to.
    edit(&config, "settings", "by-hand");
    browser.click("changed by kubectl-edit");
    browser.value("[window.folded = document.querySelector('#corrections details'), scrollTo(0, 120)]");
    config.wait("one correction", |status| items(&status["corrections"]).len() == 1);
    edit(&config, "settings", "again");
    browser.wait_to_see("- again");
    browser.wait_for("folded.isConnected && !folded.open && scrollY === 120");

    browser.click("Roll back…");
    browser.wait_to_see("+ first");
    browser.click("Roll back to revision 1");
    wait_value(&config, "settings", "first");
    browser.wait_to_see("rolled back from revision 2 to 1");

    browser.click("Pause for");
    browser.wait_to_see("It is paused until");
    browser.click("Resume");
    browser.wait_to_see("It is resumed, and still rolled back");
    browser.click("Reconcile");
    config.wait("the reconcile", |status| status["lastHandledReconcileAt"].is_string());
    browser.wait_to_see("has been asked to poll");
    assert_eq!(browser.errors(), json!([]));

    config.delete();
    browser.wait_to_see("It is not there");
    view.process.kill();
    browser.wait_to_see("Disconnected");
}
