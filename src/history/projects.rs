//! The one meaning of "in this project", and the one name that a project goes by in every table.

use std::path::Path;
use std::rc::Rc;

use foldhash::HashMap;

use super::tally::RunStats;
use crate::config::{Env, project};

/// A name is the project's main checkout, under `~` and masked. Each is worked out once.
pub struct ProjectNames<'a> {
    env: Env<'a>,
    by_project: HashMap<String, Rc<str>>,
    by_folder: HashMap<String, Rc<str>>,
}

impl<'a> ProjectNames<'a> {
    pub fn new(env: Env<'a>) -> Self {
        Self { env, by_project: HashMap::default(), by_folder: HashMap::default() }
    }

    /// The name of the project whose main checkout is `root`.
    pub fn of_root(&mut self, root: &Path) -> Rc<str> {
        self.of_stored(&self.env.places.shorten(root))
    }

    /// The name for a project as history has it. A run's is masked already, and a session's is not.
    pub fn of_stored(&mut self, project: &str) -> Rc<str> {
        if let Some(name) = self.by_project.get(project) {
            return name.clone();
        }
        let name: Rc<str> = self.env.config.redactor.mask(project).into();
        self.by_project.insert(project.into(), name.clone());
        name
    }

    /// A line of the older ledger has only a working folder.
    pub fn of_run(&mut self, run: &RunStats<'_>) -> Option<Rc<str>> {
        if let Some(project) = run.project {
            return Some(self.of_stored(project));
        }
        let cwd = run.cwd?;
        if let Some(name) = self.by_folder.get(cwd) {
            return Some(name.clone());
        }
        let Env { places, reach, .. } = self.env;
        let name = self.of_root(&project::locate(&places.expand(cwd), &places.home, reach).root);
        self.by_folder.insert(cwd.into(), name.clone());
        Some(name)
    }

    /// Where a line has only a working folder, and that is in no repository on this machine, nothing says where its
    /// project starts. It then counts for any folder above it.
    pub fn is_in(&mut self, run: &RunStats<'_>, project: &str) -> bool {
        let Some(name) = self.of_run(run) else { return false };
        let is_unplaced = run.project.is_none() && run.cwd == Some(&name);
        *name == *project || is_unplaced && Path::new(&*name).starts_with(project)
    }
}
