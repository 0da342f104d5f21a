//! Replays the terminal sessions in the manual, and compares them with what really happens.
//!
//! A session is a `console` block. In it:
//!
//! - A line that starts with `$ ` is a command. It goes on in the next line if it ends in `\`.
//! - The lines up to the next command are all that it prints, to standard output and standard error.
//! - `…` stands for text within a line that differs each time, such as a new token.
//! - A command must exit with 0, unless the next one is `echo $?` and so shows its exit code.

use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::{Outcome, Workspace, repository};

const WALKTHROUGH: &str = "docs/walkthrough.md";
const SHOW_EXIT_CODE: &str = "echo $?";

/// A command in a page, and the output that the page shows for it.
struct Step {
    command: String,
    output: String,
}

/// The steps of all the `console` blocks in a page, in order.
fn read_steps(page: &Path) -> Vec<Step> {
    let text = std::fs::read_to_string(page).unwrap();
    let mut steps: Vec<Step> = Vec::new();
    for rest in text.split("```console\n").skip(1) {
        let (block, _) = rest.split_once("```\n").expect("a block has an end");
        assert!(block.starts_with("$ "), "{}: a block starts with no command:\n{block}", page.display());
        for line in block.lines() {
            if let Some(command) = line.strip_prefix("$ ") {
                steps.push(Step { command: command.to_owned(), output: String::new() });
                continue;
            }
            let step = steps.last_mut().unwrap();
            if step.command.ends_with('\\') {
                step.command += &format!("\n{line}");
            } else {
                step.output += &format!("{line}\n");
            }
        }
    }
    steps
}

/// Whether `shown` is a true picture of `printed`. Space at the end of a line is not compared.
fn is_same_output(shown: &str, printed: &str) -> bool {
    let mut pattern = String::new();
    for line in shown.lines() {
        pattern += &regex::escape(line.trim_end()).replace('…', ".+");
        pattern += " *\n";
    }
    Regex::new(&format!("^{pattern}$")).unwrap().is_match(printed)
}

/// A reader's terminal, which starts in a folder that has `samples`, as the repository's root does.
struct Terminal {
    workspace: Workspace,
    folder: PathBuf,
    last_exit_code: i32,
}

impl Terminal {
    fn new() -> Self {
        let workspace = Workspace::new();
        // One level down, so that `..` is still within the workspace.
        let folder = workspace.path("perftrail");
        std::fs::create_dir(&folder).unwrap();
        workspace.link(&repository("samples"), "perftrail/samples");
        Self { workspace, folder, last_exit_code: 0 }
    }

    /// Another terminal, in a copy of this one's files.
    fn copy(&self) -> Self {
        let workspace = Workspace::new();
        let root = self.workspace.path(".").canonicalize().unwrap();
        workspace.shell(&format!("cp -RPpf '{}/.' .", root.display()));
        let folder = workspace.path(".").join(self.folder.strip_prefix(root).unwrap());
        Self { workspace, folder, last_exit_code: 0 }
    }

    /// Runs a command, and returns what it printed.
    fn run(&mut self, command: &str) -> String {
        // Each command gets a new shell, so the folder and `$?` are carried over here.
        if let Some(target) = command.strip_prefix("cd ") {
            self.folder = self.folder.join(target).canonicalize().unwrap();
            self.last_exit_code = 0;
            return String::new();
        }
        let script = format!("exec 2>&1; (exit {}); {command}", self.last_exit_code);

        let binaries = Path::new(env!("CARGO_BIN_EXE_perftrail")).parent().unwrap();
        let search_path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
        let mut shell = self.workspace.program("sh");
        shell.args(["-c", &script]).current_dir(&self.folder).env("PATH", search_path);
        // Other tests lengthen the retention, but a reader has the default.
        shell.env_remove("PERFTRAIL_RETENTION_DAYS");

        let outcome = Outcome::of(&mut shell);
        self.last_exit_code = outcome.code.expect("the shell was not killed");
        outcome.stdout
    }

    /// Runs a page's commands, and checks the output and the exit code of each.
    fn follow(&mut self, page: &Path) {
        let name = page.file_name().unwrap().display();
        let steps = read_steps(page);
        for (index, Step { command, output }) in steps.iter().enumerate() {
            let printed = self.run(command);
            assert!(
                is_same_output(output, &printed),
                "{name}: $ {command}\n\nThe page shows:\n{output}\nThe command printed:\n{printed}"
            );
            let is_exit_code_shown = steps.get(index + 1).is_some_and(|next| next.command == SHOW_EXIT_CODE);
            if !is_exit_code_shown {
                assert_eq!(self.last_exit_code, 0, "{name}: the page hides the exit code of $ {command}");
            }
        }
    }
}

#[test]
fn the_walkthrough_shows_what_its_commands_do() {
    let page = repository(WALKTHROUGH);
    assert!(read_steps(&page).len() >= 10, "the walk-through's commands were not found");
    Terminal::new().follow(&page);
}

/// Each page starts from the end of the walk-through, so none depends on another.
#[test]
fn the_reference_pages_show_what_their_commands_do() {
    let walkthrough = repository(WALKTHROUGH);
    let mut terminal = Terminal::new();
    terminal.follow(&walkthrough);
    let mut followed = 0;
    for entry in repository("docs").read_dir().unwrap() {
        let page = entry.unwrap().path();
        if page.is_dir() || page == walkthrough || read_steps(&page).is_empty() {
            continue;
        }
        terminal.copy().follow(&page);
        followed += 1;
    }
    assert!(followed >= 10, "only {followed} pages have commands");
}

#[test]
fn an_ellipsis_stands_only_for_part_of_one_line() {
    assert!(is_same_output("token …\n", "token abc\n"));
    assert!(!is_same_output("token …\n", "token abc\nwarning\n"));
    assert!(!is_same_output("1.5\n", "125\n"));
    assert!(!is_same_output("", "warning\n"));
}
