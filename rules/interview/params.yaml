weights:
  redundancy: 1.0
  knowledge_ceiling: 1.0
  momentum_alignment: 1.0
  vertical_laddering: 0.8
  branch_health: 0.7
  coverage_quality: 0.9
  recency_diversity: 0.6

# How often something can be the focus.
spent_after: {element: 3, node: 2}

# The most that `upward_linking` and `explore_breadth` each offer.
most_offered: 3

signals:
  admissions: [I don't know, I do not know, not sure, don't understand, no idea, not familiar, can't say]
  hedges: [I heard about, I guess, I suppose]
  # A word in over this share of at least so many labels doesn't say what a signal is about.
  common_share: 0.25
  common_among: 8

fatigue:
  low_turns: 3
  thin_answers: 2
  thin_under_words: 6
  covered: [already said, nothing to add, already told you, already mentioned, already answered, already covered,
            nothing more to say, nothing else to say]

seed: {scale: 0.01, barren_turns: 4}

redundancy: {turns: 6, similarity: 0.85, value: 0.2}
knowledge_ceiling: {answers: 3, value: 0.1}
momentum_alignment: {low_fresh: 1.5, low_tension: 0.5, high_deeper: 1.3}
vertical_laddering: {least_nodes: 5, value_share: 0.2, upward: 1.5, hops: 2, near_abstract: 1.8, abstract: 2.0}
branch_health:
  stale_turns: 2
  dead_turns: 4
  explore: 1.8
  stale: 0.3
  dead: 0.1
  isolate: 0.5
  seed: 1.8
coverage_quality: {never_asked: 2.0, fruitless_after: 2, fruitless: 0.15, signalled: 0.4}
recency_diversity: {turns: 2, value: 0.7}

vetoes: {enabled: true, admissions: 2, strategy_uses: 7, strategy_turns: 19}

# {1} and {2} stand for the focus's labels. Keep them short: `redundancy` compares their words, and a long
# template would be like itself whatever its focus.
questions:
  ensure_coverage: 'What do you think of this: "{1}"?'
  resolve_ambiguity: What do you mean by "{1}"?
  connect_isolate: How does "{1}" connect to the rest?
  resolve_schema_tension: How does "{1}" lead to "{2}"?
  deepen_branch: What happens because of "{1}"?
  upward_linking: Why does "{1}" matter to you?
  explore_breadth: Can you describe "{1}" further?

seeds:
  - What else comes to mind?
  - Can you recall the last time that this came up?
  - What would the ideal version be like?
  - Who else has a say in this?
  - What would make you change your habits?
  - What annoys you most about it?
  - How was it different a few years ago?
