//! `perftrail reference`: the manual pages and completions that a package installs with the binary.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use clap_complete::Shell;

use crate::exit::Exit;

/// The arguments of `perftrail reference`.
#[derive(clap::Args)]
pub struct Args {
    /// Like ~/.local/share or /usr/local/share
    #[arg(long, short, value_name = "DIR")]
    output: PathBuf,
}

/// Where each shell looks for completions, below a `share` folder.
const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions/perftrail"),
    (Shell::Fish, "fish/vendor_completions.d/perftrail.fish"),
    (Shell::Zsh, "zsh/site-functions/_perftrail"),
];

pub fn run(args: &Args, command: clap::Command) -> Result<Exit> {
    write_files(&args.output, command)
        .with_context(|| format!("cannot write to {}", args.output.display()))?;
    Ok(Exit::Done)
}

fn write_files(share: &Path, command: clap::Command) -> io::Result<()> {
    for (shell, file) in COMPLETIONS {
        // The generator panics if it cannot write, so it writes to memory.
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command.clone(), "perftrail", &mut script);
        let path = share.join(file);
        fs::create_dir_all(path.parent().unwrap_or(share))?;
        fs::write(path, script)?;
    }
    let manual = share.join("man/man1");
    fs::create_dir_all(&manual)?;
    clap_mangen::generate_to(command, manual)
}
