//! Tokens, inline and in files.

use serde_json::json;
use testbed::{Operator, eventually};

use super::{CLUSTER, SECRET, Setup};
use crate::BINARY;

fn in_file(content: impl AsRef<[u8]>) -> Setup {
    Setup::as_user(json!({"tokenFile": "token"})).file("token", content)
}

#[test]
fn a_token_file_may_end_in_a_newline_and_comes_before_an_inline_token() {
    let token = CLUSTER.admin_token();
    in_file(format!("{token}\n")).works();
    in_file(format!("{token}\r\n")).works();
    Setup::as_user(json!({"tokenFile": "token", "token": "old"})).file("token", token).works();
    Setup::as_user(json!({"token": token, "client-certificate-data": "", "client-key-data": ""})).works();
    // kubectl would send the byte order mark as part of the token.
    in_file(format!("\u{feff}{token}")).ours().success();
}

#[test]
fn a_token_file_that_is_of_no_use_is_named() {
    Setup::as_user(json!({"tokenFile": "missing"})).fails("cannot read the file that tokenFile names");
    in_file("\n").fails("tokenFile is empty");
    in_file(format!("{SECRET}\nmore\n")).fails("tokenFile has a control character");
}

#[test]
fn a_token_file_is_read_again_once_its_token_is_refused() {
    let setup = in_file("revoked\n");
    let operator = Operator::builder(&CLUSTER, BINARY).without_crd().kubeconfig(setup.kubeconfig());
    let operator = operator.flags(&["--watch-namespace=token-file"]).spawn();
    eventually("it is refused", || operator.log().contains("Unauthorized"));
    setup.folder.write("token", format!("{}\n", CLUSTER.admin_token()));
    operator.wait_ready();
}
