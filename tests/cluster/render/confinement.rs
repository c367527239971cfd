//! What a program can reach and cost, and what that means for other tenants.

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;
use testbed::{TempFolder, eventually, eventually_eq, run};

use super::{CANARY, REMOTES, Renderer, chart_file, config_map, git, git_at, requests_under, source};

const ENDLESS: &str = "{{ range until 9999 }}{{ range until 9999 }}{{ range until 9999 }}{{ end }}{{ end }}{{ end }}";

fn commit_chart(name: &str, template: &str) {
    REMOTES.commit(name, &[("Chart.yaml", &chart_file("web", "1.0.0")), ("templates/a.yaml", template)]);
}

fn child_processes(renderer: &Renderer) -> usize {
    let threads = std::fs::read_dir(format!("/proc/{}/task", renderer.process.pid())).unwrap().flatten();
    let lists = threads.map(|thread| std::fs::read_to_string(thread.path().join("children")).unwrap_or_default());
    lists.map(|list| list.split_whitespace().count()).sum()
}

#[test]
fn a_template_that_never_ends_or_grows_without_end_is_stopped() {
    let renderer = Renderer::start(&["--render-timeout=1s"]);
    commit_chart("endless", ENDLESS);
    git("endless").on(&renderer).fails("helm did not end within the time limit of 1s");
    eventually_eq("its programs", || child_processes(&renderer), 0);
    // This template allocates all its memory at once, and then holds it long enough to be noticed.
    commit_chart("greedy", &format!("{{{{ $all := repeat 600000000 \"x\" }}}}{ENDLESS}{{{{ len $all }}}}"));
    git("greedy").on(&Renderer::start(&["--max-memory-mib=300"])).fails("300 MiB (renderer --max-memory-mib)");
}

#[test]
fn one_tenant_whose_remotes_hang_and_whose_templates_loop_holds_up_no_other() {
    let renderer = Renderer::start(&["--concurrency=2", "--render-timeout=5m"]);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", silent.local_addr().unwrap());
    commit_chart("looping", ENDLESS);
    commit_chart("quick", &config_map("a"));
    let looping = git("looping").on(&renderer).with("/release/namespace", json!("greedy"));
    let request = looping.render_request(looping.resolve().unwrap());
    let mut waiting: Vec<_> = (0..4).map(|_| renderer.send(request.clone())).collect();
    eventually("each has its staging folder", || renderer.count_files("Chart.yaml") == 4);
    for index in 0..20 {
        let url = format!("{address}/{index}");
        let hanging = if index < 2 { git_at(&url, json!("Head")) } else { source(json!({"Url": {"url": url}})) };
        let hanging = hanging.allow_only(&[&address]).with("/release/namespace", json!("greedy"));
        waiting.push(renderer.send(hanging.resolve_request()));
    }
    let held: Vec<_> = silent.incoming().take(8).collect();
    let began = Instant::now();
    assert!(git("quick").on(&renderer).text().contains(&config_map("a")));
    assert!(began.elapsed() < Duration::from_secs(25) && child_processes(&renderer) > 0);
    drop(waiting);
    eventually_eq("the programs of those who hung up", || child_processes(&renderer), 0);
    drop(held);
}

#[test]
fn a_remote_that_says_nothing_is_given_up() {
    let (renderer, silent) = (Renderer::start(&["--fetch-timeout=1s"]), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = format!("http://{}/a", silent.local_addr().unwrap());
    for source in [git_at(&address, json!("Head")), source(json!({"Url": {"url": address}}))] {
        source.on(&renderer).allow_only(&[&address]).fails_transiently("did not answer");
    }
}

#[test]
fn helm_cannot_follow_a_schema_to_a_file_or_beyond_the_allowed_prefixes() {
    let served = REMOTES.write("schemas", &[("a.json", &json!({"required": [CANARY]}).to_string())]);
    for (target, cause) in [
        (format!("{}/schemas/a.json", REMOTES.url), "is not allowed"),
        (format!("file://{}/a.json", served.display()), "permission denied"),
    ] {
        REMOTES.write("schema.git", &[("values.schema.json", &json!({"$ref": target}).to_string())]);
        commit_chart("schema", &config_map("a"));
        git("schema").allow_only(&[&format!("{}/schema.git", REMOTES.url)]).fails(cause);
    }
    assert!(requests_under("/schemas/").is_empty());
}

#[test]
fn a_confined_program_reads_and_writes_only_what_it_is_given() {
    let (writable, outside) = (TempFolder::new("writable"), TempFolder::new("outside"));
    let file = outside.write("a", CANARY);
    let confined = |script: &str| {
        let mut command = Command::new(crate::BINARY);
        command
            .args(["confine", "--memory=1000000000", "--file-size=100", "--cpu-seconds=60", "--write"])
            .arg(writable.path());
        command.args(["/usr", "/bin", "/lib", "/lib64"].map(|folder| format!("--read={folder}")));
        run(command.args(["--", "/bin/sh", "-c", script]).arg(&file).current_dir(writable.path()), "").ok()
    };
    let scripts = ["echo a >a && cat a", "cat \"$0\"", "echo a >\"$0\"", "rm \"$0\"", "ln \"$0\" b", "seq 100 >c"];
    assert_eq!(scripts.map(confined), [true, false, false, false, false, false]);
    assert_eq!(std::fs::read_to_string(&file).unwrap(), CANARY);
}

#[test]
fn a_program_that_is_given_one_port_reaches_no_other() {
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [given, other] = listeners.each_ref().map(|listener| listener.local_addr().unwrap().port());
    let home = TempFolder::new("home");
    let ask = |port: u16| {
        let mut command = Command::new(crate::BINARY);
        command.args(["confine", "--memory=1000000000", "--file-size=0", "--cpu-seconds=60", "--read=/"]);
        command.arg(format!("--tcp-port={given}")).arg("--").arg(testbed::tool("kubectl")).env_clear();
        command.args(["get", "--raw=/", "--request-timeout=1s", &format!("--server=http://127.0.0.1:{port}")]);
        run(command.env("HOME", home.path()), "").stderr
    };
    let refused = ask(other);
    assert!(refused.contains("permission denied"), "{refused}");
    ask(given);
    let was_reached = |listener: &TcpListener| listener.set_nonblocking(true).and_then(|()| listener.accept()).is_ok();
    assert_eq!(listeners.each_ref().map(was_reached), [true, false]);
}

/// Landlock takes sixteen layers and refuses the next, as a kernel without it refuses the first.
#[test]
fn where_nothing_can_be_confined_only_the_trusted_are_served() {
    let mut command = Command::new(crate::BINARY);
    for _ in 0..16 {
        command.args(["confine", "--memory=99000000000", "--file-size=99000000000", "--cpu-seconds=999"]);
        command.args(["--read=/", "--write=/", "--network", "--", crate::BINARY]);
    }
    let (scratch, flags) =
        (TempFolder::new("unconfined"), ["--memory=1000000000", "--file-size=0", "--cpu-seconds=60"]);
    let arguments: Vec<_> = command.get_args().collect();
    let innermost = |trusted: &[&str]| {
        let mut command = Command::new(crate::BINARY);
        command.args(&arguments).arg("confine").args(flags).args(trusted).args(["--", "/bin/sh", "-c", "echo ran"]);
        run(command.current_dir(scratch.path()), "")
    };
    let refused = innermost(&[]);
    assert!(refused.stdout.is_empty() && refused.stderr.contains("only trusted namespaces"), "{refused:?}");
    assert_eq!(innermost(&["--trusted"]).success(), "ran\n");
}

#[test]
fn a_missing_program_is_named_and_plain_files_need_none() {
    let bare = TempFolder::new("path");
    std::fs::set_permissions(bare.write("helm", "not executable"), PermissionsExt::from_mode(0o644)).unwrap();
    let renderer = Renderer::start_with(Command::new(crate::BINARY).env("PATH", bare.path()), &[]);
    REMOTES.publish_chart("unrendered", &[("Chart.yaml", &chart_file("web", "1.0.0"))]);
    REMOTES.write("unrendered", &[("a.yaml", &config_map("a"))]);
    assert_eq!(super::url("unrendered/a.yaml").on(&renderer).text(), config_map("a"));
    super::url("unrendered/web-1.0.0.tgz").on(&renderer).fails_transiently("helm is needed, and is not on the PATH");
    git("any").on(&renderer).fails_transiently("git is needed, and is not on the PATH");
}
