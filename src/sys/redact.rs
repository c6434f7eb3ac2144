//! Masks known secrets and the user's own patterns. `history::sync::masking` applies this to what is stored, and
//! `text::printable` to what is shown.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use regex::{Captures, Regex};

pub use super::secrets::MASK;
use super::secrets::{mask_secrets, mask_urls};

/// Raised when more is masked, so that history is masked again.
const VERSION: u32 = 4;

/// The times, ids, models and counts in what agentctl prints.
static FIGURES: LazyLock<Regex> = LazyLock::new(|| {
    let time = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}(?::[0-9.]+Z?)?)?|[0-9]{2}:[0-9]{2}";
    let id = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?:toolu|msg|req)_[0-9A-Za-z_]+|(?:agent-)?a[0-9a-f]{16}";
    let model = r"(?i:claude-|opus|sonnet|haiku|fable|mythos|deepseek|kimi|glm|minimax|qwen|gpt|gemini)[A-Za-z-]{0,8}[0-9][0-9A-Za-z.-]*";
    // These two are ordinary text too, so they count only as words of their own.
    let short_id_or_count = r"(?:^|[\s(~])(?:[0-9a-f]{8}|\$?[0-9]{1,7}(?:\.[0-9]+)?(?:[kMBdhms%]|ms)?)\b";
    Regex::new(&format!(r"(?-u)\b(?:{time}|{id}|{model})\b|{short_id_or_count}")).expect("a fixed pattern")
});

static CURRENT: OnceLock<Redactor> = OnceLock::new();

/// The redactor for what this process prints. Until the config is read, it has only the built-in rules.
pub fn current() -> &'static Redactor {
    static BUILT_IN: Redactor = Redactor { own: Vec::new(), withholds_free_text: false };
    CURRENT.get().unwrap_or(&BUILT_IN)
}

pub fn set_current(redactor: &Redactor) {
    CURRENT.get_or_init(|| Redactor { withholds_free_text: false, ..redactor.clone() });
}

#[derive(Clone, Debug, Default)]
pub struct Redactor {
    own: Vec<Regex>,
    withholds_free_text: bool,
}

impl Redactor {
    pub fn new(patterns: &[String]) -> Result<Self, regex::Error> {
        let own = patterns.iter().map(|pattern| Regex::new(pattern)).collect::<Result<_, _>>()?;
        Ok(Self { own, withholds_free_text: false })
    }

    /// One that turns every free text into an empty one.
    pub fn withholding_free_text() -> Self {
        Self { own: Vec::new(), withholds_free_text: true }
    }

    pub fn withholds_free_text(&self) -> bool {
        self.withholds_free_text
    }

    /// Changes whenever it would mask something else.
    pub fn fingerprint(&self) -> u64 {
        let own: Vec<&str> = self.own.iter().map(Regex::as_str).collect();
        super::stable_hash(format!("{VERSION} {own:?}"))
    }

    pub fn has_own_patterns(&self) -> bool {
        !self.own.is_empty()
    }

    /// For a name or a path.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.mask_own_patterns(mask_secrets(text, false), |_| Vec::new())
    }

    /// For what a user or a model wrote freely: a description, a command, a line of a file.
    pub fn mask_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.withholds_free_text {
            return Cow::Borrowed("");
        }
        self.mask_own_patterns(mask_secrets(text, true), |_| Vec::new())
    }

    /// For a hook's command, or a line that may be one.
    pub fn mask_command(&self, command: &str) -> String {
        self.mask_text(&mask_urls(command)).into_owned()
    }

    /// For our own sentences, which mix names with figures. A pattern for ticket numbers, such as `[A-Za-z]+-\d+`
    /// or `\d{4}`, also fits the `opus-5` of a model or the year of a date, and those stay as they are.
    pub fn mask_output<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let figures = |text: &str| FIGURES.find_iter(text).map(|found| found.range()).collect();
        self.mask_own_patterns(mask_secrets(text, false), figures)
    }

    /// A match that lies inside one of the ranges that `spared` gives for its text is left.
    fn mask_own_patterns<'a>(
        &self,
        mut text: Cow<'a, str>,
        spared: impl Fn(&str) -> Vec<Range<usize>>,
    ) -> Cow<'a, str> {
        for pattern in &self.own {
            if !pattern.is_match(&text) {
                continue;
            }
            // Text is masked again when it is printed, and a pattern must not match inside an earlier mask.
            let mut pieces = Vec::new();
            for piece in text.split(MASK) {
                let spared = spared(piece);
                pieces.push(pattern.replace_all(piece, |found: &Captures<'_>| {
                    let found = found.get_match();
                    let is_spared =
                        spared.iter().any(|one| one.start <= found.start() && found.end() <= one.end);
                    if found.is_empty() || is_spared { found.as_str().to_owned() } else { MASK.to_owned() }
                }));
            }
            text = Cow::Owned(pieces.join(MASK));
        }
        text
    }

    /// Masks the strings of a JSON text that are no keys, and leaves the rest as it is written.
    pub fn mask_json<'a>(&self, json: &'a str) -> Cow<'a, str> {
        let mut masked = String::new();
        let (mut copied_to, mut at) = (0, 0);
        let mut key = "";
        while let Some(start) = json[at..].find('"').map(|gap| at + gap) {
            let Some(end) = super::split::string_end(json.as_bytes(), start) else { break };
            at = end;
            if json[end..].starts_with(':') {
                key = &json[start + 1..end - 1];
                continue;
            }
            let text = super::raw::Raw::new(&json[start..end]).text().unwrap_or_default();
            if let Cow::Owned(safe) = self.mask_field(key, &text) {
                masked += &json[copied_to..start];
                masked += &serde_json::Value::from(safe).to_string();
                copied_to = end;
            }
        }
        if copied_to == 0 { Cow::Borrowed(json) } else { Cow::Owned(masked + &json[copied_to..]) }
    }

    /// A gateway's models and ids can look like anything, so in JSON the field's name tells them.
    fn mask_field<'a>(&self, key: &str, text: &'a str) -> Cow<'a, str> {
        if key == "id" || ["_id", "model", "_models"].iter().any(|ending| key.ends_with(ending)) {
            mask_secrets(text, false)
        } else if key == "description" {
            self.mask(text)
        } else {
            self.mask_output(text)
        }
    }
}

/// Whether `name` could have been masked to give `masked`, by the patterns of today or of an earlier day.
pub fn could_be(masked: &str, name: &str) -> bool {
    let pieces: Vec<String> = masked.split(MASK).map(glob::Pattern::escape).collect();
    current().mask(name) == masked
        || masked != MASK && glob::Pattern::new(&pieces.join("?*")).is_ok_and(|pattern| pattern.matches(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_of_a_url_after_its_host_is_masked_in_a_command() {
        for (command, want) in [
            (
                "curl -s https://api.example.org/bot1:Zq7/send -d a=1",
                "curl -s https://api.example.org/[REDACTED] -d a=1",
            ),
            ("curl 'https://example.org?k=Zq7 two' -s", "curl 'https://example.org?[REDACTED]' -s"),
            ("curl https://a.org/?t=$(date +%s)Zq7\\\nZq7 -s", "curl https://a.org/[REDACTED] -s"),
            ("curl \"https://a.org/$(date \"+%s\")Zq7\" -s", "curl \"https://a.org/[REDACTED]\" -s"),
            ("curl -d done ntfy.sh/Zq7", "curl -d done ntfy.sh/[REDACTED]"),
            ("notify --to=gotify://10.0.0.1:80/Zq7", "notify --to=gotify://10.0.0.1:80/[REDACTED]"),
            ("apprise -b done tgram://123:Zq7/42", "apprise -b done tgram://[REDACTED]"),
            ("curl nas:8080/Zq7 \"localhost/Zq7\"", "curl nas:8080/[REDACTED] \"localhost/[REDACTED]\""),
            ("curl \"$NTFY_HOST/Zq7\" $HOME/a.sh", "curl \"$NTFY_HOST/[REDACTED]\" $HOME/a.sh"),
            ("curl \"https://a.org/bot$ID:\"'Zq7'\"/send\"", "curl \"https://a.org/[REDACTED]"),
            ("curl -H 'X-Gotify-Key: Zq7Zq7'", "curl -H 'X-Gotify-Key: [REDACTED]'"),
            ("sh ~/.claude/hooks/a.sh ./b.d/c .claude/x.py", "sh ~/.claude/hooks/a.sh ./b.d/c .claude/x.py"),
        ] {
            let redactor = Redactor::default();
            assert_eq!(redactor.mask_command(command), want);
            assert_eq!(redactor.mask_command(want), want, "masking again changes nothing");
        }
    }

    #[test]
    fn no_pattern_changes_a_figure_in_what_is_printed() {
        let redactor = Redactor::new(&[r"[A-Za-z]+-\d+".into(), r"\d{4}".into()]).unwrap();
        let figures = "2026-12-27 12:00: 1234 runs ($1234.50) on claude-opus-5-6, glm-4.6 in 1234abcd";
        assert_eq!(redactor.mask_output(figures), figures);
        assert_eq!(redactor.mask_output("ACME-12 in ~/c/1234"), "[REDACTED] in ~/c/[REDACTED]");
        let json = r#"{"model":"mine-7","session_id":"s-1","description":"pin 1234","name":"job-1"}"#;
        let want =
            r#"{"model":"mine-7","session_id":"s-1","description":"pin [REDACTED]","name":"[REDACTED]"}"#;
        assert_eq!(redactor.mask_json(json), want);
    }

    #[test]
    fn secrets_go_and_their_surroundings_stay() {
        // Assembled here so that no scanner takes this file for a leak.
        let tail = "Zq7".repeat(12);
        for (text, want) in [
            (format!("use sk-ant-api03-{tail} now"), "use [REDACTED] now"),
            (format!("ghp_{tail}"), "[REDACTED]"),
            (format!(r"a\nxoxb-{tail}"), r"a\n[REDACTED]"),
            (format!("AKIA{}", "Q7".repeat(8)), "[REDACTED]"),
            (format!("eyJ{tail}.{tail}.{tail}"), "[REDACTED]"),
            ("postgres://app:p@ss@db/shop".into(), "postgres://app:[REDACTED]@db/shop"),
            ("Authorization: Basic YTpi".into(), "Authorization: Basic [REDACTED]"),
            ("DB_PASSWORD=hunter2 make".into(), "DB_PASSWORD=[REDACTED] make"),
            ("DB_PASS=hunter2 migrate".into(), "DB_PASS=[REDACTED] migrate"),
            ("MYSQL_PWD='two words' x".into(), "MYSQL_PWD=[REDACTED] x"),
            ("STRIPE_KEY=hunter2".into(), "STRIPE_KEY=[REDACTED]"),
            ("SECRET_KEY_BASE=hunter2".into(), "SECRET_KEY_BASE=[REDACTED]"),
            ("Server=db;Pwd=hunter2;".into(), "Server=db;Pwd=[REDACTED];"),
            ("curl -u admin:hunter2 -v".into(), "curl -u admin:[REDACTED] -v"),
            ("mysqldump -u root -phunter2 shop".into(), "mysqldump -u root -p[REDACTED] shop"),
            ("sshpass -p hunter2 ssh".into(), "sshpass -p [REDACTED] ssh"),
            ("docker login -u me -p hunter2".into(), "docker login -u me -p [REDACTED]"),
            ("redis-cli -a hunter2 ping".into(), "redis-cli -a [REDACTED] ping"),
            ("clone https://hunter2@example.com/x".into(), "clone https://[REDACTED]@example.com/x"),
            ("login --password hunter2 -v".into(), "login --password [REDACTED] -v"),
            (r#"{"api_key": "two words"}"#.into(), r#"{"api_key": [REDACTED]}"#),
            (
                format!("-----BEGIN RSA {0}-----\n{tail}\n-----END RSA {0}-----!", "PRIVATE KEY"),
                "[REDACTED]!",
            ),
            (format!("-----BEGIN {}-----\n{tail}", "PRIVATE KEY"), "[REDACTED]"),
        ] {
            assert_eq!(Redactor::default().mask_text(&text), want);
            assert_eq!(Redactor::default().mask_text(want), want, "masking twice");
        }
    }

    #[test]
    fn a_password_goes_whole_however_it_is_spelled() {
        for spelling in [
            "DB_PASSWORD_PROD: § now",
            "DB_PASSWORD2=§",
            "dbPass=§",
            "dbPasswordProd: §",
            r#"{"dbPass": §, "user": "me"}"#,
            "AccountKey=§;",
            "**Password:** §",
            "**Password**: §",
            "password => §",
            "password := §",
            "<password>§</password>",
            "Connect -Password § -Force",
            "the password is §",
            "Cookie: session=§",
            "PASSWORD=§ make",
            "--password=§ -v",
        ] {
            let want = spelling.replace('§', MASK);
            for secret in ["x", "hunter2", "swordfish", "ab&x", "p@s;x", "it's,me", r#""two words""#] {
                assert_eq!(Redactor::default().mask_text(&spelling.replace('§', secret)), want);
            }
            assert_eq!(Redactor::default().mask_text(&want), want, "masking twice");
        }
        for (text, want) in [
            ("-H 'Authorization: hunter2' -v", "-H 'Authorization: [REDACTED]' -v"),
            ("-H 'Cookie: a=b; session=x' -v", "-H 'Cookie: a=[REDACTED]' -v"),
            ("postgres://u:a/x@h/db", "postgres://u:[REDACTED]@h/db"),
            ("the password is hunter2 for now", "the password is [REDACTED] for now"),
            ("the token is Zq7Zq7Zq7.", "the token is [REDACTED]."),
        ] {
            assert_eq!(Redactor::default().mask_text(text), want);
            assert_eq!(Redactor::default().mask_text(want), want, "masking twice");
        }
    }

    #[test]
    fn ordinary_text_is_untouched() {
        for text in [
            "mkdir -p build",
            "the password is wrong",
            "The password is required. Check why the password is not accepted",
            "the token is expired",
            "firstPass=true compass: north",
            "Fix the cookie: it is too large",
            "ssh://git@example.com/x",
            "max_tokens=4096 bypass=true",
            "pypi-release-manager",
            "Review the token parser",
            "task-runner-for-the-nightly-build",
            "https://example.com:8080/a@b",
        ] {
            assert_eq!(Redactor::default().mask_text(text), text);
        }
    }

    #[test]
    fn own_patterns_apply_too() {
        assert_eq!(Redactor::new(&[r"ACME-\d+".into()]).unwrap().mask_text("fix ACME-42"), "fix [REDACTED]");
    }

    #[test]
    fn a_name_loses_a_key_but_not_what_follows_a_colon() {
        let redactor = Redactor::default();
        assert_eq!(redactor.mask("secret:rotate"), "secret:rotate");
        assert_eq!(redactor.mask(&format!("kit:ghp_{}", "Zq7".repeat(12))), "kit:[REDACTED]");
    }

    #[test]
    fn json_keeps_its_keys_and_numbers() {
        let redactor = Redactor::new(&[r"\d+|[A-Z]+".into()]).unwrap();
        let masked = redactor.mask_json(r#"{"a1": "x\nA", "b": [7, "y"]}"#);
        assert_eq!(masked, r#"{"a1": "x\n[REDACTED]", "b": [7, "y"]}"#);
        assert_eq!(redactor.mask_json(&masked), masked);
    }

    #[test]
    fn a_masked_name_stands_for_those_that_fit_around_the_mask() {
        assert!(could_be("[REDACTED]-reviewer", "acme-reviewer"));
        assert!(!could_be("[REDACTED]-reviewer", "acme-tester") && !could_be(MASK, "reviewer"));
    }
}
