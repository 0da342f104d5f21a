//! `perftrail reference`: what a package installs beside the binary.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap_complete::Shell;

use crate::Exit;

#[derive(clap::Args)]
pub struct Args {
    /// Like ~/.local/share or /usr/local/share
    #[arg(long, short, value_name = "DIR")]
    output: PathBuf,
}

const COMPLETIONS: [(Shell, &str, &str); 3] = [
    (Shell::Bash, "bash-completion/completions", "perftrail"),
    (Shell::Fish, "fish/vendor_completions.d", "perftrail.fish"),
    (Shell::Zsh, "zsh/site-functions", "_perftrail"),
];

pub fn run(args: &Args, command: clap::Command) -> Result<Exit> {
    let folder =
        |name: &str| std::fs::create_dir_all(args.output.join(name)).map(|()| args.output.join(name));
    let write = || {
        for (shell, place, name) in COMPLETIONS {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command.clone(), "perftrail", &mut script);
            std::fs::File::create(folder(place)?.join(name))?.write_all(&script)?;
        }
        clap_mangen::generate_to(command, folder("man/man1")?)
    };
    write().with_context(|| format!("cannot write to {}", args.output.display()))?;
    Ok(Exit::Done)
}
