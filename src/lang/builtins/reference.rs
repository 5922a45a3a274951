//! Writes `docs/builtins.md` from the definitions. The integration tests run the examples in it.

use std::fmt::Write;

const INTRODUCTION: &str = "\
# Built-in functions

<!-- Generated from src/lang/builtins. To update it: OUTWEIGH_BLESS=1 cargo test -->

Call each as `f(a, b)` or as `a.f(b)`. Every example is true. One marked * also changes the variable that it is called
on, as in Rhai. The methods that take a closure, such as `map` and `filter`, are in [the language](language.md#closures).
";

const GRAPHS: &str = "\
A `graph` is [a field of the state, or the `graph` of an action](graph.md#graphs-in-rules). A `node` is a node or its id.
In the examples, `g` has the nodes a (Coffee, a drink), b (Energy, with a memory), c (Focus) and d (Tea, a drink), and
edges from a to b and from b to c.

";

const SPLITS: &str = r#"`bucket(state.user, "new-router") < 0.1` holds for a tenth of users, and always for the same ones. Give each experiment
its own salt, so that their groups are independent. An integer key counts as its decimal text. The value is the same on
every platform and in every release, and this Python gives it too:

```python
(int(hashlib.sha256(f"{len(salt.encode())}:{salt}:{key}".encode()).hexdigest()[:16], 16) >> 11) / 2**53
```

"#;

#[test]
fn the_manual_lists_every_builtin() -> std::fmt::Result {
    let mut page = INTRODUCTION.to_owned();
    for (title, group) in super::GROUPS {
        let preface = match title {
            "Graphs" => GRAPHS,
            "Splits" => SPLITS,
            _ => "",
        };
        write!(page, "\n## {title}\n\n{preface}| Function | Gives | Example |\n|---|---|---|\n")?;
        for builtin in group {
            let mark = if builtin.in_place { " *" } else { "" };
            let example = builtin.example.replace('|', "\\|");
            writeln!(page, "| {}{mark} | {} | `{example}` |", builtin.signature(), builtin.summary)?;
        }
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/builtins.md");
    if std::env::var_os("OUTWEIGH_BLESS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page,
        "{path} is out of date: OUTWEIGH_BLESS=1 cargo test"
    );
    Ok(())
}
