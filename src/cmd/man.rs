//! `agentctl man`.

use anyhow::Result;
use clap::CommandFactory;
use clap_mangen::Man;

use super::{Cli, Exit, output};

/// Print the manual page
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  agentctl man > ~/.local/share/man/man1/agentctl.1")]
pub struct Args {}

impl Args {
    /// One page, with a section for each subcommand.
    pub fn run(&self) -> Result<Exit> {
        let (command, mut page) = (Cli::command(), Vec::new());
        let top = Man::new(command.clone());
        [
            Man::render_title,
            Man::render_name_section,
            Man::render_synopsis_section,
            Man::render_options_section,
        ]
        .into_iter()
        .try_for_each(|section| section(&top, &mut page))?;
        let mut page = String::from_utf8_lossy(&page).into_owned();
        for subcommand in command.get_subcommands() {
            let (name, mut part) = (subcommand.get_name(), Vec::new());
            let own =
                Man::new(subcommand.clone().bin_name(format!("agentctl {name}")).disable_help_flag(true));
            own.render_synopsis_section(&mut part)?;
            own.render_description_section(&mut part)?;
            own.render_options_section(&mut part)?;
            page += &format!(".SH \"AGENTCTL {}\"\n", name.to_uppercase());
            let lines = String::from_utf8_lossy(&part).into_owned();
            page.extend(
                lines
                    .lines()
                    .map(|line| if line.starts_with(".SH") { ".PP\n".into() } else { format!("{line}\n") }),
            );
        }
        output::print(&page)
    }
}
