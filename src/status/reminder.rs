//! The line that a session starts with. `status` and `daily` leave it in a file, so the hook opens no history.

use std::io::{Read, Seek, Write};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Status;
use crate::config::places::Places;
use crate::model::next_step::Concern;
use crate::output;
use crate::sys::clock::{DAY, Millis};
use crate::sys::files::{self, Access};
use crate::sys::text::one_line;

const BETWEEN_LINES: Millis = DAY;
const BETWEEN_REVIEWS: Millis = 7 * DAY;

/// What there is to say.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct News {
    pub fault: Option<String>,
    pub review: Option<String>,
}

/// When the hook last spoke, and when that was of the review.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Spoken {
    at: Option<Millis>,
    of_review: Option<Millis>,
}

/// Claude Code shows this to the user, and not to the model.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    system_message: String,
}

impl News {
    pub fn of(status: &Status<'_>) -> Self {
        let fault = status.steps.iter().find(|step| step.is_about_a_fault());
        let review = status.steps.iter().find(|step| step.concern == Concern::Review);
        let [fault, review] = [fault, review].map(|step| step.map(|step| step.message.clone()));
        Self { fault, review }
    }

    fn read(places: &Places) -> Self {
        let text = files::read_text(&places.reminder()).ok().flatten();
        text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
    }

    pub fn save(&self, places: &Places) -> Result<()> {
        if *self == Self::read(places) {
            return Ok(());
        }
        files::replace(&places.reminder(), Access::Private, &output::document(self))
    }
}

impl Spoken {
    /// What to say now, if anything. It is then noted as said.
    fn choose(&mut self, news: News, now: Millis) -> Option<String> {
        // A clock that was once set ahead must not keep it silent for long.
        let is_due = |last: Option<Millis>, pause: Millis| {
            last.is_none_or(|last| now.abs_diff(last) >= pause.unsigned_abs())
        };
        if !is_due(self.at, BETWEEN_LINES) {
            return None;
        }
        let message = match news.fault {
            Some(fault) => fault,
            None => {
                let review = news.review.filter(|_| is_due(self.of_review, BETWEEN_REVIEWS))?;
                self.of_review = Some(now);
                review
            }
        };
        self.at = Some(now);
        Some(message)
    }
}

/// What the `SessionStart` hook prints. It never waits: of two sessions that start together, one says nothing.
pub fn answer(places: &Places, now: Millis) -> Result<Option<String>> {
    let news = News::read(places);
    if news == News::default() {
        return Ok(None);
    }
    let mut file = files::open_to_rewrite(&places.reminded())?;
    if file.try_lock().is_err() {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    Read::by_ref(&mut file).take(1024).read_to_end(&mut bytes)?;
    let mut spoken: Spoken = serde_json::from_slice(&bytes).unwrap_or_default();
    let Some(message) = spoken.choose(news, now) else { return Ok(None) };
    // Noted first, since a line that cannot be noted would come at every start.
    file.rewind()?;
    file.set_len(0)?;
    file.write_all(&serde_json::to_vec(&spoken)?)?;
    // It points to `status`, which also renews the news.
    let system_message = one_line(&format!("{message} See `{}`.", places.command("status")));
    Ok(Some(serde_json::to_string(&Answer { system_message })? + "\n"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::clock::HOUR;

    #[test]
    fn a_fault_is_told_once_a_day_and_the_review_once_a_week() {
        let mut spoken = Spoken::default();
        let mut at = |hours: i64, is_broken: bool| {
            let news = News { fault: is_broken.then(|| "fault".into()), review: Some("review".into()) };
            spoken.choose(news, hours * HOUR).unwrap_or_default()
        };
        let said = [
            at(0, true),
            at(23, true),
            at(24, true),
            at(30, false),
            at(48, false),
            at(215, false),
            at(216, false),
        ];
        assert_eq!(said, ["fault", "", "fault", "", "review", "", "review"]);
    }
}
