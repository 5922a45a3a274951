feature subject = state.subject.to_lower();
feature body = state.body.to_lower();
feature domain = state.sender.split("@")[1].to_lower();
feature tags = state.tags.split(",");
feature word_count = state.body.split().len();
feature amounts = state.body.find_all("\\$[0-9]+\\.[0-9]{2}").len();

scorer subject { 0.5 * option.keywords.count(|word| features.subject.contains(word)) }
scorer body { 0.2 * option.keywords.count(|word| features.body.contains(word)) }
scorer page { if state.page.starts_with(option.section) { 0.4 } else { 0.0 } }
scorer tagged { if option.id in features.tags { 0.6 } else { 0.0 } }

rule error_code when state.body.matches("ERR-[0-9]{3,}") { add("technical", 0.7); }
rule money when features.amounts > 0 { add("billing", 0.25 * min(features.amounts, 3)); }
rule reply when features.subject.starts_with("re:") || features.subject.starts_with("fwd:") {
    add("general", 0.15);
}
rule short when features.word_count < 15 { add("general", 0.3); }
rule urgent when features.subject.contains("urgent") || "vip" in features.tags {
    scale("general", 0.5);
}
rule personal_address
    when features.domain in ["mail.example", "post.example"] || features.domain.ends_with(".edu")
{
    veto("sales");
}
