//! `summary` and `log`.

use crate::support::Home;
use crate::support::clock::HOUR;

#[test]
fn the_text_keeps_the_lines_that_people_grep() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    for name in ["reviewer", "reviewer", "レビュー担当"] {
        home.define(name);
        home.delegate(&mut main, name);
    }
    home.define("idle");
    home.save(&main);
    insta::assert_snapshot!(home.run(&["summary"]));
}
