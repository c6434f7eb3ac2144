//! Conformance of the rules to their definitions: known faults and near misses, planted in generated
//! sessions and read by the real program. It says nothing of accuracy on real sessions.

mod cases;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde_json::{Value, json};

use crate::support::Home;
use crate::support::clock::{DAY, HOUR};
use crate::support::compose::Script;

const VARIANTS: u64 = 4;
const RULES: &str = "F01 F02 F03 F04 F05 F07 F08 F09 F10 T01 L01 L02 L03 S01 S02 H01";

/// Where a case may be planted.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// In the session's own agent or in a subagent, amid other work.
    Anywhere,
    Main,
    /// At the end of a session that is over, and that made no other calls.
    Last,
    /// The same, in a session that may go on.
    Live,
}

/// The rule that it tests, what it is, where it goes, every finding that it must give, and its records.
/// A finding is a rule and the first letter of its severity.
type Case = (&'static str, &'static str, Place, &'static str, fn(&mut Stage));

/// A transcript being written, with seeded choices.
struct Stage<'a> {
    home: &'a Home,
    log: Script,
}

impl Stage<'_> {
    fn pick(&mut self, below: usize) -> usize {
        usize::from_str_radix(&self.log.fresh_id()[..7], 16).unwrap() % below
    }

    fn shuffled(&mut self, object: &Value) -> Value {
        let mut fields: Vec<_> = object.as_object().unwrap().clone().into_iter().collect();
        let by = self.pick(fields.len());
        fields.rotate_left(by);
        Value::Object(fields.into_iter().collect())
    }

    /// A call that is like no other.
    fn call(&mut self, tool: &str) -> String {
        let input = json!({"target": self.log.fresh_id()});
        self.log.call(tool, input)
    }

    /// One step of calls that succeed, answered in either order.
    fn batch(&mut self, size: usize) {
        let call = |_| (["Read", "Grep", "Bash"][self.pick(3)], json!({"target": self.log.fresh_id()}));
        let calls: Vec<_> = (0..size).map(call).collect();
        let mut ids = self.log.calls(&calls);
        if self.pick(2) == 0 {
            ids.reverse();
        }
        ids.iter().for_each(|id| _ = self.log.result(id, id));
    }

    /// Steps in which nothing goes wrong, among records that mean nothing to the rules.
    fn work(&mut self, steps: usize) {
        for _ in 0..steps {
            let size = 1 + self.pick(3);
            self.batch(size);
            self.log.now += self.pick(5000) as i64;
            if self.pick(3) == 0 {
                self.log.record("progress", json!({"data": {"type": "hook_progress"}}));
            }
        }
    }

    fn next_turn(&mut self) {
        self.log.say("Done.");
        self.log.prompt("And now this.");
    }

    /// A line that was torn off.
    fn damage(&mut self) {
        self.log.records.push(Value::Null);
    }

    /// Returns the lines of the case.
    fn plant(&mut self, &(_, _, place, _, write): &Case) -> RangeInclusive<u64> {
        let is_amid_work = matches!(place, Place::Anywhere | Place::Main);
        if is_amid_work {
            let steps = 4 + self.pick(3);
            self.work(steps);
        }
        let first = self.log.records.len() + 1;
        write(self);
        let last = self.log.records.len();
        if is_amid_work {
            self.log.prompt("Go on.");
            self.work(1);
            self.log.say("Done.");
        }
        first as u64..=last as u64
    }

    fn text(&mut self) -> String {
        let records = std::mem::take(&mut self.log.records);
        let line = |record: Value| match record {
            Value::Null => "{\"type\":\"user\",\"message\":{\"cont\n".into(),
            record => format!("{}\n", self.shuffled(&record)),
        };
        records.into_iter().map(line).collect()
    }

    /// Runs a subagent, in the foreground or the background. `status` is that of its notification.
    fn subagent<T>(&mut self, status: Option<&str>, act: impl FnOnce(&mut Stage) -> T) -> (String, T) {
        let (call, id) = (self.log.call_agent("helper", "Help"), format!("a{}", self.log.fresh_id()));
        let mut own = Stage { home: self.home, log: self.log.subagent(&id) };
        let in_foreground = status == Some("completed") && self.pick(2) == 0;
        if !in_foreground {
            self.log.launched(&call, &id);
        }
        own.log.prompt("Help");
        let made = act(&mut own);
        self.log.now = own.log.now + 20;
        match status {
            _ if in_foreground => self.log.finished(&call, &id),
            Some(status) => self.log.notify(&call, &id, status),
            None => {}
        }
        let path = self.home.save_agent(&own.log, &id, "helper", Some(&call));
        std::fs::write(&path, own.text()).unwrap();
        (path.to_string_lossy().into(), made)
    }
}

/// Writes one session, and returns the file and the lines of its case.
fn generate(home: &Home, id: &str, case: &Case, variant: u64) -> (String, RangeInclusive<u64>) {
    let mut main = Stage { home, log: home.session(id, if case.2 == Place::Live { HOUR } else { 3 * DAY }) };
    (0..1 + main.pick(3)).for_each(|_| main.next_turn());
    let path = home.save(&main.log);
    let planted = if case.2 == Place::Anywhere && variant % 2 == 1 {
        let planted = main.subagent(Some("completed"), |own| own.plant(case));
        main.log.say("Done.");
        planted
    } else {
        (path.to_string_lossy().into(), main.plant(case))
    };
    std::fs::write(path, main.text()).unwrap();
    planted
}

#[derive(Default)]
struct Score {
    near_misses: usize,
    found: usize,
    false_alarms: usize,
    missed: usize,
}

#[test]
fn every_rule_has_a_precision_and_a_recall_of_one() {
    let (home, mut planted) = (Home::new(), BTreeMap::new());
    for (number, case) in cases::ALL.iter().enumerate() {
        for variant in 0..VARIANTS {
            let id = format!("case{number}-{variant}");
            planted.insert(id.clone(), (case, generate(&home, &id, case, variant)));
        }
    }
    let listed = home.json(&["sessions"]);
    let sessions = listed["sessions"].as_array().unwrap();
    assert_eq!(sessions.len(), planted.len());

    let (mut scores, mut wrong) = (BTreeMap::<String, Score>::new(), Vec::new());
    for session in sessions {
        let id = session["session_id"].as_str().unwrap();
        let ((rule, name, _, findings, _), (file, lines)) = &planted[id];
        let mut due: Vec<&str> = findings.split_whitespace().collect();
        scores.entry(rule.to_string()).or_default().near_misses += usize::from(!findings.contains(rule));
        for finding in session["findings"].as_array().unwrap() {
            let text = |key: &str| finding[key].as_str().unwrap();
            let label = format!("{}{:.1}", text("failure_type"), text("severity"));
            let cites_case =
                |place: &Value| place["file"] == **file && lines.contains(&place["line"].as_u64().unwrap());
            let is_cited = finding["evidence"].as_array().unwrap().iter().any(cites_case);
            let score = scores.entry(text("failure_type").into()).or_default();
            if let Some(at) = due.iter().position(|due| *due == label && is_cited) {
                due.remove(at);
                score.found += 1;
            } else {
                wrong.push(format!("{id}, {name}: false alarm {label}: {}", text("message")));
                score.false_alarms += 1;
            }
        }
        for label in due {
            wrong.push(format!("{id}, {name}: missed {label}"));
            scores.entry(label[..3].into()).or_default().missed += 1;
        }
    }

    println!("{} cases in {} sessions", cases::ALL.len(), sessions.len());
    println!("rule  faults  near misses  precision  recall");
    for rule in RULES.split(' ') {
        let Score { near_misses, found, false_alarms, missed } = scores[rule];
        let share = |others: usize| found as f64 / (found + others) as f64;
        let faults = found + missed;
        println!("{rule} {faults:8} {near_misses:12} {:10.2} {:7.2}", share(false_alarms), share(missed));
        assert!(faults > 0 && near_misses > 0, "{rule} needs both faults and near misses");
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
