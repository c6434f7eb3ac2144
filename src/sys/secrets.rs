//! The secrets that agentctl recognises without being told: keys, tokens and passwords.

use std::borrow::Cow;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use regex::{Captures, Regex};

pub const MASK: &str = "[REDACTED]";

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
            r"|(?:\b|_)(?:pass|pwd)|(?-i:[a-z0-9](?:Pass|Pwd))|(?:api|access|account|private|secret)[ _-]?key|[_-]key)",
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

/// `is_free_text` is false for a name, a path or a sentence of ours, to which fewer rules apply.
pub fn mask_secrets(text: &str, is_free_text: bool) -> Cow<'_, str> {
    let mut may_match = [false; RULES.len()];
    for clue in CLUES.0.find_overlapping_iter(text) {
        may_match[CLUES.1[clue.pattern()]] = true;
    }
    let mut text = Cow::Borrowed(text);
    for (at, rule) in RULES.iter().enumerate().filter(|(at, _)| may_match[*at]) {
        let applies = match rule.applies_to {
            MaskScope::Everything => true,
            MaskScope::RandomText => looks_random(&text),
            MaskScope::FreeText => is_free_text,
        };
        if applies {
            let pattern = PATTERNS[at].get_or_init(|| Regex::new(rule.pattern).expect("a built-in pattern"));
            replace(&mut text, pattern, |found| {
                if is_harmless(found) {
                    return found[0].into();
                }
                let group = |name| found.name(name).map_or("", |group| group.as_str());
                format!("{}{MASK}{}", group("keep"), group("tail"))
            });
        }
    }
    text
}

/// Masks all of each URL after its host. Services that send notifications put their token anywhere there, under no
/// name that tells it. curl also takes a URL without its scheme, as in `curl -d done ntfy.sh/my-topic`.
pub fn mask_urls(command: &str) -> Cow<'_, str> {
    static URL: LazyLock<Regex> = LazyLock::new(|| {
        let hosts = [
            r#"[A-Za-z][A-Za-z0-9+.-]*://[^\s/?\#"']+"#,
            r"(?:[A-Za-z0-9-]+\.)+[A-Za-z0-9]{2,}(?::[0-9]+)?",
            r"[A-Za-z0-9-]+:[0-9]+|localhost",
            r"\$\{?\w*(?:HOST|URL|SERVER|ENDPOINT)\w*\}?",
        ];
        let host = format!("(?:{})", hosts.join("|"));
        // The shell's word goes on through a command's substitution, and past an escaped space or line break.
        let inside_a_word = r"\$\([^)]*\)|`[^`]*`|\\\s+";
        // In quotes, a URL may hold spaces, and the shell's word may go on after the closing quote.
        let quoted = format!(
            r#"(?<double>"{host}[/?\#])(?:{inside_a_word}|[^"])+(?:"["'\w$]\S*)?|(?<single>'{host}[/?\#])[^']+(?:'["'\w$]\S*)?"#
        );
        Regex::new(&format!(
            r"{quoted}|(?<bare>(?:^|[\s=(]){host}[/?\#]|://[^\s/?\#]+[/?\#])(?:{inside_a_word}|\S)+"
        ))
        .expect("a fixed pattern")
    });
    // Apprise has a token in the place of the host, as in `tgram://123:TOKEN/42`. A real host has a dot.
    static WITHOUT_A_HOST: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?<scheme>[A-Za-z][A-Za-z0-9+]*)://[^\s/."']+(?<rest>/[^\s"']*|["'\s]|$)"#)
            .expect("a fixed pattern")
    });
    // The hook masks every hook's command, and should compile no pattern for the usual one, which runs a script.
    let may_be_a_host = |host: &str| {
        host.trim_start_matches('.').contains(['.', ':'])
            || ["localhost", "HOST", "URL", "SERVER", "ENDPOINT"].iter().any(|word| host.contains(word))
    };
    let may_have_a_url = |word: &str| {
        word.contains("://") || word.split_once(['/', '?']).is_some_and(|(host, _)| may_be_a_host(host))
    };
    if !command.split_whitespace().any(may_have_a_url) {
        return command.into();
    }
    let mut masked = Cow::Borrowed(command);
    replace(&mut masked, &WITHOUT_A_HOST, |found| match &found["scheme"] {
        "http" | "https" => found[0].into(),
        scheme if found["rest"].starts_with('/') => format!("{scheme}://{MASK}"),
        scheme => format!("{scheme}://{MASK}{}", &found["rest"]),
    });
    URL.replace_all(&masked, format!("${{double}}${{single}}${{bare}}{MASK}")).into_owned().into()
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
