//! Something worth doing now. Each feature offers its own, and `status` ranks them.

use serde::Serialize;

/// A saving of a smaller share of the bill is not worth a step.
pub const NOTABLE_SHARE: f64 = 0.02;

#[derive(Clone, Debug, Serialize)]
pub struct NextStep {
    #[serde(skip)]
    pub concern: Concern,
    /// A short sentence. It holds no path, so that an anonymous dashboard can show it.
    pub message: String,
    /// It only shows, and changes nothing.
    pub command: String,
    /// What it would have saved in the last 30 days.
    pub saving_usd: Option<f64>,
    /// The files, runs or the like that it is about. It is news when one of them is.
    #[serde(skip)]
    pub subjects: Vec<String>,
}

/// What is broken comes first, the most urgent at the top.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Concern {
    Recording,
    CutOffWork,
    HarmfulChange,
    BrokenFile,
    FailingHookOrServer,
    UsageLimit,
    AgentProblem,
    /// The review has something to take.
    Review,
    Money,
}

impl NextStep {
    pub fn new(concern: Concern, message: impl Into<String>, command: String) -> Self {
        Self { concern, message: message.into(), subjects: vec![command.clone()], command, saving_usd: None }
    }

    pub fn about(self, subjects: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { subjects: subjects.into_iter().map(|subject| subject.to_string()).collect(), ..self }
    }

    pub fn saving(self, usd: f64) -> Self {
        Self { saving_usd: (usd > 0.0).then_some(usd), ..self }
    }

    /// Whether the user should hear of it without asking. They know of a limit already, and an agent's problem can
    /// wait for the review.
    pub fn is_about_a_fault(&self) -> bool {
        self.concern < Concern::UsageLimit
    }
}
