//! How a demo shows its steps.

use std::path::Path;
use std::time::Instant;

use anstream::println;
use anstyle::{AnsiColor, Style};
use anyhow::{Result, ensure};
use serde_json::Value;
use testbed::{Config, Operator, items, text, tool};

const HEADING: Style = Style::new().bold();
const COMMAND: Style = AnsiColor::Cyan.on_default();

/// Shows each change of the Ready condition, until it is as wanted.
pub fn print_progress(config: &Config, is_wanted: impl Fn(&Value) -> bool) {
    println!();
    let start = Instant::now();
    let mut shown = String::new();
    config.wait("the end of the rollout", |status| {
        let ready = items(&status["conditions"]).iter().find(|condition| condition["type"] == "Ready");
        let ready = ready.unwrap_or(&Value::Null);
        let line = format!("Ready={:<5}  {}", text(&ready["status"]), text(&ready["message"]));
        if line != shown {
            print_indented(&format!("{:4.1} s  {line}", start.elapsed().as_secs_f32()));
            shown = line;
        }
        is_wanted(ready)
    });
}

pub fn stay_up(operator: &Operator, binary: &Path, things_to_try: &str) -> ! {
    heading("The cluster stays up until Ctrl-C. In another terminal:");
    let folder = |program: &Path| program.parent().unwrap_or(program).display().to_string();
    let kubeconfig = operator.cluster().kubeconfig();
    print_indented(&format!("export KUBECONFIG={}", quote(&kubeconfig.display().to_string())));
    print_indented(&format!("export PATH={}:{}:\"$PATH\"", quote(&folder(binary)), quote(&folder(&tool("kubectl")))));
    print_indented(things_to_try);
    println!("\nMetrics: http://127.0.0.1:{}/metrics", operator.port());
    println!("Logs: {}", operator.cluster().dir().display());
    loop {
        std::thread::park();
    }
}

pub fn heading(title: &str) {
    println!("\n{HEADING}{title}{HEADING:#}\n");
}

/// Shows a command as it would be typed, runs it, and shows and returns its output.
pub fn kubectl(config: &Config, words: &str, stdin: &str) -> String {
    let args: Vec<_> = words.split(' ').collect();
    print_command(&format!("kubectl {}", args.iter().map(|arg| quote(arg)).collect::<Vec<_>>().join(" ")));
    let output = config.try_kubectl(&args, stdin).success();
    print_indented(&output);
    output
}

/// Does the same for one of our commands, which must end with this exit code.
pub fn desiredconfig(operator: &Operator, words: &str, exit_code: i32) -> Result<String> {
    print_command(&format!("desiredconfig {words}"));
    let output = operator.cli(&words.split(' ').collect::<Vec<_>>(), "");
    ensure!(output.code == exit_code, "expected the exit code {exit_code}: {output:?}");
    print_indented(&output.stdout);
    Ok(output.stdout)
}

pub fn print_command(line: &str) {
    println!("\n  {COMMAND}$ {line}{COMMAND:#}");
}

pub fn print_indented(lines: &str) {
    for line in lines.lines() {
        println!("  {line}");
    }
}

fn quote(word: &str) -> String {
    let plain = word.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_=./:,".contains(letter));
    if plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
