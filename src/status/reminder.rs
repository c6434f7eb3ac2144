//! The line that a session starts with. `status` and `daily` leave it in a file, so the hook opens no history.

use std::io::{Read, Seek, Write};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Standing;
use crate::config::places::Places;
use crate::model::next_step::Concern;
use crate::output;
use crate::sys::clock::{DAY, Millis};
use crate::sys::files::{self, Access};
use crate::sys::text::one_line;

const BETWEEN_LINES: Millis = DAY;
const BETWEEN_REVIEWS: Millis = 7 * DAY;
/// Older news may no longer be true.
const DAYS_FRESH: i64 = 14;

/// What there is to say.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct News {
    fault: Option<String>,
    review: Option<String>,
    /// When it was worked out, in days since 1970.
    day: i64,
}

/// When the hook last spoke, when that was of the review, and the last fault that it told.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Spoken {
    at: Option<Millis>,
    of_review: Option<Millis>,
    fault: Option<String>,
}

/// Claude Code shows this to the user, and not to the model.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct HookOutput {
    system_message: String,
}

impl News {
    pub fn from_status(status: &Standing<'_>, now: Millis) -> Self {
        let fault = status.steps.iter().find(|step| step.is_about_a_fault());
        let review = status.steps.iter().find(|step| step.concern == Concern::Review);
        let [fault, review] = [fault, review].map(|step| step.map(|step| step.message.clone()));
        Self { fault, review, day: now / DAY }
    }

    pub fn of_fault(message: &str, now: Millis) -> Self {
        Self { fault: Some(message.into()), review: None, day: now / DAY }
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
        let News { mut fault, mut review, day } = news;
        let age = now / DAY - day;
        if age > DAYS_FRESH {
            (fault, review) = (None, Some(format!("agentctl last looked at your sessions {age} days ago.")));
        }
        // A fault that stays must not keep the review from ever being told.
        let is_reviews_turn =
            is_due(self.of_review, BETWEEN_REVIEWS) && (fault.is_none() || fault == self.fault);
        let message = match review.filter(|_| is_reviews_turn) {
            Some(review) => {
                self.of_review = Some(now);
                review
            }
            None => {
                let fault = fault?;
                self.fault = Some(fault.clone());
                fault
            }
        };
        self.at = Some(now);
        Some(message)
    }
}

/// What the `SessionStart` hook prints. It never waits: of two sessions that start together, one says nothing.
pub fn answer(places: &Places, now: Millis) -> Result<Option<String>> {
    let news = News::read(places);
    if news.fault.is_none() && news.review.is_none() {
        return Ok(None);
    }
    let mut file = files::open_to_rewrite(&places.reminded())?;
    if file.try_lock().is_err() {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    Read::by_ref(&mut file).take(1 << 16).read_to_end(&mut bytes)?;
    let mut spoken: Spoken = serde_json::from_slice(&bytes).unwrap_or_default();
    let Some(message) = spoken.choose(news, now) else { return Ok(None) };
    // Noted first, since a line that cannot be noted would come at every start.
    file.rewind()?;
    file.set_len(0)?;
    file.write_all(&serde_json::to_vec(&spoken)?)?;
    // It points to `status`, which also renews the news.
    let system_message = one_line(&format!("{message} See `{}`.", places.command("status")));
    Ok(Some(serde_json::to_string(&HookOutput { system_message })? + "\n"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::clock::HOUR;

    #[test]
    fn a_fault_is_told_once_a_day_and_the_review_once_a_week() {
        let mut spoken = Spoken::default();
        let mut at = |hours: i64, is_broken: bool| {
            let (fault, review) = (is_broken.then(|| "fault".into()), Some("review".into()));
            spoken.choose(News { fault, review, day: hours / 24 }, hours * HOUR).unwrap_or_default()
        };
        let said = [(0, true), (23, true), (24, true), (48, true), (72, false), (191, false), (192, false)]
            .map(|(hours, is_broken)| at(hours, is_broken));
        assert_eq!(said, ["fault", "", "review", "fault", "", "", "review"]);
    }

    #[test]
    fn old_news_is_not_told_as_if_it_were_true() {
        let said = Spoken::default().choose(News::of_fault("fault", 0), 60 * DAY);
        assert_eq!(said.unwrap(), "agentctl last looked at your sessions 60 days ago.");
    }
}
