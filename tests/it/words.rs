//! Matching words in scripts other than Latin.

use outweigh::{KnowledgeGraph, Policy};
use serde_json::json;

use crate::support::{Project, evaluate, repository};

#[test]
fn a_phrase_is_found_in_text_without_spaces() {
    for (phrase, text, expected) in [
        ("退款", "我想申请退款谢谢", true),
        ("退款", "我想退出付款", false),
        ("返金", "すぐに返金してください", true),
        ("คืนเงิน", "ฉันต้องการคืนเงินครับ", true),
        ("환불", "빨리 환불을 해주세요", true),
        ("불", "빨리 환불을 해주세요", false),
        ("API 错误", "API错误了", true),
        ("ＡＰＩ", "the api is down", true),
        ("sum", "a résumé", false),
        ("C++", "in C#", false),
    ] {
        let found = evaluate(
            &format!(r#"state.text.matches(phrases(["never", "{phrase}"]))"#),
            json!({"text": text}),
        );
        assert_eq!(found, expected, "{phrase} in {text}");
    }
}

#[test]
fn words_and_sentences_end_where_each_script_ends_them() {
    let split =
        |function: &str, text: &str| evaluate(&format!("state.text.{function}()"), json!({"text": text}));
    assert_eq!(split("words", "Rustでコーヒー好き"), json!(["Rust", "で", "コーヒー", "好", "き"]));
    assert_eq!(split("words", "C++17, F# and ASP.NET"), json!(["C++", "17", "F#", "and", "ASP", ".NET"]));
    assert_eq!(
        split("words", "'Tis 3.5, a_b at example.net, page#top. Don’t..."),
        json!(["Tis", "3", "5", "a", "b", "at", "example", "net", "page", "top", "Don’t"])
    );
    assert_eq!(
        split("sentences", "「行く。」と言った。本当？！はい"),
        json!(["「行く。」と言った。", "本当？！", "はい"])
    );
    assert_eq!(split("content_words", "ＴＨＥ Ｔｅｓｔｓ ﾃﾞｰﾀ"), split("content_words", "the tests データ"));
}

#[test]
fn context_is_selected_by_the_words_of_any_script() {
    let cases = [
        ("発売は三月に延期されました", "なぜ延期したのですか"),
        ("我家的猫喜欢晒太阳", "猫在哪里"),
        ("ร้านกาแฟเปิดตอนเช้า", "ซื้อกาแฟที่ไหน"),
        ("회의는 서울에서 열립니다", "서울의 날씨"),
        ("차를 샀습니다", "차가 어디"),
        ("新しいKubernetesクラスタ", "ｋｕｂｅｒｎｅｔｅｓ"),
        ("The engine is in C++", "C++"),
        ("The editor is in C#", "C#"),
    ];
    let memories: String =
        cases.iter().map(|(text, _)| format!("{}\n", json!({"id": text, "content": text}))).collect();
    let queries: String = cases.iter().map(|(_, query)| format!("{}\n", json!({"query": query}))).collect();
    let project = Project::empty();
    let lines = project
        .write("m.jsonl", memories)
        .run("context select m.jsonl --queries -", queries)
        .succeeded()
        .lines();
    let selected: Vec<_> = lines.iter().map(|line| line["selected"].clone()).collect();
    assert_eq!(selected, cases.map(|(text, _)| json!([text])));
}

#[test]
fn the_walk_starts_from_the_labels_that_a_query_names_in_any_script() {
    let mut knowledge =
        KnowledgeGraph::in_memory(&Policy::load(repository("config/knowledge-graph.yaml")).unwrap());
    for label in [
        "咖啡",
        "中华人民共和国外交部",
        "コーヒー",
        "กาแฟ",
        "서울",
        "Python",
        "C++",
        "C# developer",
        ".NET",
        "Ada",
    ] {
        knowledge.apply(&json!({"time": 0, "source": label, "relation": "is", "target": label})).unwrap();
    }
    for (query, expected) in [
        ("为什么咖啡让人清醒？", &["咖啡"][..]),
        ("请问中华人民共和国外交部在哪里", &["中华人民共和国外交部"]),
        ("なぜｺｰﾋｰは苦いの", &["コーヒー"]),
        ("ฉันชอบกาแฟมาก", &["กาแฟ"]),
        ("서울에서 Python을 배워요", &["서울", "Python"]),
        ("我想学Ｐｙｔｈｏｎ语言", &["Python"]),
        ("Ada's C++ developer", &["C++", "Ada"]),
        ("Is .NET fast?", &[".NET"]),
        ("C, C# or a fishing net", &[]),
    ] {
        let walk = knowledge.walk(query);
        assert_eq!(walk.nodes.iter().map(|node| &*node.path[0]).collect::<Vec<_>>(), expected, "{query}");
    }
}

#[test]
fn a_label_names_the_same_node_in_either_width() {
    let mut knowledge =
        KnowledgeGraph::in_memory(&Policy::load(repository("config/knowledge-graph.yaml")).unwrap());
    for (source, target) in [("Ada", "データ"), ("ＡＤＡ", "ﾃﾞｰﾀ")] {
        knowledge.apply(&json!({"time": 0, "source": source, "relation": "has", "target": target})).unwrap();
    }
    assert_eq!(knowledge.statistics().nodes, 2);
}

#[test]
fn a_phrase_is_found_next_to_another_script_and_in_any_width() {
    let found = evaluate(
        r#"state.text.find_all(phrases(["refund", "C++", "データ", "Tシャツ", "환불"]))"#,
        json!({"text": "我要refund和ＲＥＦＵＮＤ，不是refunds。C++の白いTシャツとﾃﾞｰﾀ、VIP환불을"}),
    );
    assert_eq!(found, json!(["refund", "ＲＥＦＵＮＤ", "C++", "Tシャツ", "ﾃﾞｰﾀ", "환불"]));
}
