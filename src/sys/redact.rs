//! Masks secrets. `history::sync::masking` applies this to what is stored, and `text::printable` to what is shown.

use std::borrow::Cow;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use regex::{Captures, Regex};

pub const MASK: &str = "[REDACTED]";
/// Raised when the rules below find more, so that history is masked again.
const VERSION: u32 = 3;

/// A value in quotes, or one word. A word goes on past `&`, `;`, `,` or a quote, since a password may hold them.
macro_rules! value {
    () => {
        concat!(
            r#"(?<value>\[REDACTED\]|\\"(?:[^"\\]|\\[^"])+\\"|"(?:[^"\\\n]|\\.)+"|'[^'\n]+'"#,
            r#"|["']?[&,;]*(?:[^\s"'&,;]{3,}|[^\s"'&,;]?[A-Za-z0-9][^\s"'&,;]?)"#,
            r#"(?:[&,;]+[^\s"'&,;]+|["'][A-Za-z0-9][^\s"'&,;]*)*)"#,
        )
    };
}

/// Words that end a sentence such as "the password is wrong", apart from those recognised by their suffix.
const STATES: &str = "absent bad blank correct different empty fine gone good here hidden incorrect invalid known \
                      long lost new null ok old optional present private public right safe same secret secure sent \
                      set short shown stale strong there unknown unset valid weak wrong";

struct MaskRule {
    /// One of these is in any text that it matches, in any case. A pattern takes a millisecond to compile,
    /// which the hook should not spend on every name.
    clues: &'static [&'static str],
    /// The groups `keep` and `tail` stay in the text.
    pattern: &'static str,
    applies_to: MaskScope,
}

#[derive(PartialEq)]
enum MaskScope {
    Everything,
    /// Does not apply to something like `pypi-release-manager`, which is a name and not a key.
    RandomText,
    /// Does not apply to names and our own sentences, such as `secret:rotate` or "refresh-token: active".
    FreeText,
}

const RULES: [MaskRule; 18] = [
    MaskRule {
        clues: &["private key"],
        pattern: r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----|$)",
        applies_to: MaskScope::Everything,
    },
    MaskRule {
        clues: &[
            "sk-",
            "k_live_",
            "k_test_",
            "ghp_",
            "gho_",
            "ghu_",
            "ghs_",
            "ghr_",
            "github_pat_",
            "npm_",
            "hf_",
            "whsec_",
            "gsk_",
            "glpat-",
            "pypi-",
            "xox",
            "xapp-",
            "akia",
            "asia",
            "aiza",
            "ya29.",
            "eyj",
        ],
        pattern: concat!(
            r"(?<keep>^|[^A-Za-z]|\\[nrt])(?<key>sk-[A-Za-z0-9_-]{16,}|[sr]k_(?:live|test)_[A-Za-z0-9]{10,}",
            r"|(?:gh[pousr]|github_pat|npm|hf|whsec|gsk)_[A-Za-z0-9_]{16,}|(?:glpat|pypi|xox[a-z]|xapp)-[A-Za-z0-9_-]{10,}",
            r"|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[A-Za-z0-9_-]{30,}|ya29\.[A-Za-z0-9_-]{20,}",
            r"|eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*)",
        ),
        applies_to: MaskScope::RandomText,
    },
    MaskRule {
        clues: &["://"],
        pattern: r"(?<keep>://[^\s/:@]*:)[^\s/]+(?<tail>@)",
        applies_to: MaskScope::Everything,
    },
    // A password with a slash. Digits alone before the slash are a port.
    MaskRule {
        clues: &["://"],
        pattern: r#"(?<keep>://[^\s/:@\[]*:)[0-9]*[^\s/0-9"'@][^\s"'@]*(?<tail>@)"#,
        applies_to: MaskScope::Everything,
    },
    // A token alone in the place of a user's name. `ssh://git@` has none.
    MaskRule {
        clues: &["://"],
        pattern: r"(?<keep>https?://)[^\s/:@]+(?<tail>@)",
        applies_to: MaskScope::Everything,
    },
    MaskRule {
        clues: &["/services/", "/webhooks/"],
        pattern: r"(?<keep>hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/)[A-Za-z0-9/_-]+",
        applies_to: MaskScope::Everything,
    },
    MaskRule {
        clues: &["authorization"],
        pattern: r#"(?i-u)(?<keep>authorization\\?["']?\s*[:=]\s*\\?["']?[a-z]+\s+)[A-Za-z0-9._~+/=-]{4,}"#,
        applies_to: MaskScope::FreeText,
    },
    // With no scheme, or one that cannot be told from a secret.
    MaskRule {
        clues: &["authorization"],
        pattern: concat!(
            r#"(?<keep>(?i-u:authorization\\?["']?\s*[:=]\s*\\?["']?"#,
            r#"(?:(?:basic|bearer|digest|token|negotiate|ntlm|api-?key|bot)\s+)?))(?:\[REDACTED\]|[^\s"'\\]+)"#,
        ),
        applies_to: MaskScope::FreeText,
    },
    MaskRule {
        clues: &["cookie"],
        pattern: concat!(
            r#"(?<keep>(?i-u:cookie\\?["']?\s*:\s*|--cookie[\s=]+)\\?["']?[^\s=;"']+=)"#,
            value!(),
            r#"(?:;\s*[^\s=;"']+=(?:"[^"\s]*"|[^\s;"']*))*"#,
        ),
        applies_to: MaskScope::FreeText,
    },
    MaskRule {
        clues: &["bearer"],
        pattern: r"(?i-u)(?<keep>bearer\s+)[A-Za-z0-9._~+/=-]{16,}",
        applies_to: MaskScope::Everything,
    },
    // `DB_PASS=x`, `SECRET_KEY_BASE=x`, `--api-key=x`, `dbPass=x`, `password => "x"`.
    MaskRule {
        clues: &["="],
        pattern: concat!(
            r"(?<keep>(?i-u:(?:(?:password|passwd|passphrase)(?-i:[A-Z][a-z]+)*|secret|token|credentials?|[_.-]key",
            r"|(?:api|access|account|private|secret)key|(?:\b|_)(?:pass|pwd?|auth)|(?-i:[a-z0-9](?:Pass|Pwd|Key)))",
            r#"[0-9]*(?:[_-][a-z0-9_-]*)?\\?["']?\s*(?:=>|:=|={1,3})\s*))"#,
            value!(),
        ),
        applies_to: MaskScope::Everything,
    },
    // `password: x`, `"api_key": "x"`, `**Password:** x`, `--password x`, `-Password x`.
    MaskRule {
        clues: &["pass", "secret", "token", "credential", "key", "pwd"],
        pattern: concat!(
            r"(?<keep>(?i-u:(?:(?:password|passwd|passphrase)(?-i:[A-Z][a-z]+)*|secret|token|credentials?",
            r"|(?:\b|_)(?:pass|pwd)|(?-i:[a-z0-9](?:Pass|Pwd))|(?:api|access|account|private|secret)[ _-]?key|_key)",
            r#"[0-9]*(?:_[a-z0-9_]+)?(?:\\?["']|[*_`]{1,2})?\s*:=?(?:[*_`]{1,2}\s)?\s*"#,
            r"|--[a-z-]*(?:password|passwd|pass|token|secret|api-key)\s+",
            r"|(?:^|\s)-[a-z]*(?:password|passwd|passphrase|storepass|token|secret|apikey)\s+))",
            value!(),
        ),
        applies_to: MaskScope::FreeText,
    },
    // `<password>x</password>`.
    MaskRule {
        clues: &["</"],
        pattern: concat!(
            r"(?<keep><(?i-u:[a-z0-9:_.-]*(?:password|passwd|passphrase|pwd|secret|token",
            r"|(?:api|access|account|private|secret)[_-]?key)[0-9]*|pass)(?:\s[^<>]*)?>)",
            r"(?:<!\[CDATA\[(?s:.*?)\]\]>|[^<]+)(?<tail></)",
        ),
        applies_to: MaskScope::Everything,
    },
    // `the password is x`. The tail is the start of the next word.
    MaskRule {
        clues: &["password", "passphrase"],
        pattern: concat!(
            r"(?<keep>(?i-u:(?:password|passphrase) (?:is|was):? +(?:now +)?))(?<said>",
            value!(),
            r")(?<tail> +[A-Za-z])?",
        ),
        applies_to: MaskScope::FreeText,
    },
    MaskRule {
        clues: &["token is", "secret is", "key is"],
        pattern: r#"(?<keep>(?i-u:(?:token|secret|api key) is:? +)["'`]?)(?<key>[A-Za-z0-9_+/=-]+)"#,
        applies_to: MaskScope::FreeText,
    },
    // `curl -u admin:x`.
    MaskRule {
        clues: &[" -u", "-user"],
        pattern: r#"(?<keep>\s(?:-[uU]\s*|--(?:proxy-)?user[\s=]+)["']?[^\s:"']+:)[^\s"']+"#,
        applies_to: MaskScope::Everything,
    },
    // Other programs have a `-p` too, for a port or a parent folder.
    MaskRule {
        clues: &["mysql", "mariadb"],
        pattern: concat!(r"(?<keep>\b(?:mysql|mariadb)[a-z-]*\s(?:[^\n|;&]*?\s)??-p)", value!()),
        applies_to: MaskScope::Everything,
    },
    MaskRule {
        clues: &["sshpass", " login ", "mongo", "redis-cli"],
        pattern: concat!(
            r"(?<keep>\b(?:sshpass\s+-p\s*|(?:(?:docker|podman|az|oc) login|mongo[a-z]*)\s(?:[^\n|;&]*?\s)??-p\s+",
            r"|redis-cli\s(?:[^\n|;&]*?\s)??-a\s+))",
            value!(),
        ),
        applies_to: MaskScope::Everything,
    },
];

static PATTERNS: [OnceLock<Regex>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];

/// Every rule's clues, and the rule that each belongs to.
static CLUES: LazyLock<(AhoCorasick, Vec<usize>)> = LazyLock::new(|| {
    let all = RULES.iter().enumerate().flat_map(|(at, rule)| rule.clues.iter().map(move |clue| (*clue, at)));
    let (clues, rules): (Vec<&str>, Vec<usize>) = all.unzip();
    let kind = Some(aho_corasick::AhoCorasickKind::ContiguousNFA);
    (AhoCorasick::builder().ascii_case_insensitive(true).kind(kind).build(clues).expect("fixed words"), rules)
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

    /// For names, paths, and sentences that hold them.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.apply(text, false)
    }

    /// For what a user or a model wrote freely: a description, a command, a line of a file.
    pub fn mask_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.withholds_free_text { Cow::Borrowed("") } else { self.apply(text, true) }
    }

    fn apply<'a>(&self, text: &'a str, is_free_text: bool) -> Cow<'a, str> {
        let mut may_match = [false; RULES.len()];
        for clue in CLUES.0.find_overlapping_iter(text) {
            may_match[CLUES.1[clue.pattern()]] = true;
        }
        let mut text = Cow::Borrowed(text);
        for (at, rule) in RULES.iter().enumerate() {
            let applies = match rule.applies_to {
                MaskScope::Everything => true,
                MaskScope::RandomText => may_match[at] && looks_random(&text),
                MaskScope::FreeText => is_free_text,
            };
            if may_match[at] && applies {
                let pattern =
                    PATTERNS[at].get_or_init(|| Regex::new(rule.pattern).expect("a built-in pattern"));
                replace(&mut text, pattern, |found| {
                    if is_harmless(found) {
                        return found[0].into();
                    }
                    let group = |name| found.name(name).map_or("", |group| group.as_str());
                    format!("{}{MASK}{}", group("keep"), group("tail"))
                });
            }
        }
        // Text is masked again when it is printed, and a pattern must not match inside an earlier mask.
        for pattern in &self.own {
            if pattern.is_match(&text) {
                let pieces = text.split(MASK).map(|piece| {
                    pattern.replace_all(
                        piece,
                        |found: &Captures<'_>| if found[0].is_empty() { "" } else { MASK },
                    )
                });
                text = Cow::Owned(pieces.collect::<Vec<_>>().join(MASK));
            }
        }
        text
    }

    /// Masks the strings of a JSON text that are no keys, and leaves the rest as it is written.
    pub fn mask_json<'a>(&self, json: &'a str) -> Cow<'a, str> {
        let mut masked = String::new();
        let (mut copied_to, mut at) = (0, 0);
        while let Some(start) = json[at..].find('"').map(|gap| at + gap) {
            let Some(end) = super::split::string_end(json.as_bytes(), start) else { break };
            at = end;
            let text = super::raw::Raw::new(&json[start..end]).text().unwrap_or_default();
            if !json[end..].starts_with(':')
                && let Cow::Owned(safe) = self.mask(&text)
            {
                masked += &json[copied_to..start];
                masked += &serde_json::Value::from(safe).to_string();
                copied_to = end;
            }
        }
        if copied_to == 0 { Cow::Borrowed(json) } else { Cow::Owned(masked + &json[copied_to..]) }
    }
}

fn replace(text: &mut Cow<'_, str>, pattern: &Regex, with: impl Fn(&Captures<'_>) -> String) {
    if let Cow::Owned(replaced) = pattern.replace_all(text, with) {
        *text = Cow::Owned(replaced);
    }
}

/// Whether what a rule found is an ordinary word after all.
fn is_harmless(found: &Captures<'_>) -> bool {
    if let Some(key) = found.name("key") {
        return !looks_random(key.as_str());
    }
    if let Some(said) = found.name("said") {
        let word = said.as_str().trim_end_matches(['.', '!', '?', ':', ')']);
        let is_word = word.chars().all(|c| c.is_ascii_lowercase() || c == '-');
        let is_state = STATES.split(' ').any(|state| state.eq_ignore_ascii_case(word));
        let has_common_ending = ["ed", "ing", "ble", "ive", "ry", "ly"].iter().any(|end| word.ends_with(end));
        let sentence_goes_on = found.name("tail").is_some() && word == said.as_str();
        return is_state || is_word && (has_common_ending || sentence_goes_on);
    }
    found.name("value").is_some_and(|value| matches!(value.as_str(), "true" | "false"))
}

/// Whether some part of it is no ordinary word, number or version.
fn looks_random(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric()).any(|part| {
        let has_digit = part.contains(|c: char| c.is_ascii_digit());
        let capitals = part.matches(|c: char| c.is_ascii_uppercase()).count();
        part.len() >= 16
            || has_digit && part.len() >= 9
            || part.len() >= 5 && capitals >= 2 && (has_digit || capitals < part.len())
    })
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
        let masked = redactor.mask_json(r#"{"a1": "x\n7", "b": [7, "y"]}"#);
        assert_eq!(masked, r#"{"a1": "x\n[REDACTED]", "b": [7, "y"]}"#);
        assert_eq!(redactor.mask_json(&masked), masked);
    }

    #[test]
    fn a_masked_name_stands_for_those_that_fit_around_the_mask() {
        assert!(could_be("[REDACTED]-reviewer", "acme-reviewer"));
        assert!(!could_be("[REDACTED]-reviewer", "acme-tester") && !could_be(MASK, "reviewer"));
    }
}
