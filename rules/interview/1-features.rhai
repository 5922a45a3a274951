// What the scorers and rules need to know of the interview so far.

const ADMISSION = phrases(params.signals.admissions);
const SIGNAL = phrases(params.signals.admissions + params.signals.hedges);
const COVERED = phrases(params.fatigue.covered);

require there_are_seeds { params.seeds.len() > 0 }

fn is_abstract(node) { node.type == "psychosocial_consequence" || node.type == "value" }

/// The same for a pair in either order.
fn key_of(focus) { if focus.len() == 1 { focus[0] } else { focus.sorted_by(|id| id).join("\n") } }

feature focus_keys = state.turns.map(|turn| key_of(turn.focus));

fn times_asked(focus) {
    let key = key_of(focus);
    features.focus_keys.count(|asked| asked == key)
}

fn is_fresh(focus) { times_asked(focus) < params.spent_after.node }

/// Elements' texts or nodes' labels. An earlier turn may name a node that has gone since.
fn labels_of(focus) {
    focus.map(
        |id| state.elements.find(|element| element.id == id)?.text
            ?? state.graph.node(id)?.label
            ?? id,
    )
}

/// The template question, for the turn after `earlier` ones. Empty for a strategy that isn't this policy's.
fn question_for(strategy, labels, earlier) {
    if strategy == "introduce_seed" {
        let sown = state.turns.first(earlier).count(|turn| turn.strategy == strategy);
        return params.seeds[sown % params.seeds.len()];
    }
    // Split first, so that a label which holds `{2}` stays as it is.
    let parts = (params.questions[strategy] ?? "").split("{1}");
    parts.map(|part| part.split("{2}").join(labels.get(1) ?? "")).join(labels.first() ?? "")
}

/// The last node that the last turn added.
feature tip = state.graph.nodes
    .filter(|node| node.properties.turn == state.turns.len() && state.turns.len() > 0)
    .last();

/// The turns that added an edge.
feature fruitful_turns =
    state.graph.edges.map(|edge| edge.properties.turn).filter(|turn| turn <= state.turns.len());

/// How many turns running have added none.
feature barren_turns = state.turns.len() - (features.fruitful_turns.max() ?? 0);

fn is_thin(turn) {
    turn.response.words().len() < params.fatigue.thin_under_words || turn.response.matches(SIGNAL)
}

feature low_turns = state.turns.last(params.fatigue.low_turns).count(|turn| turn.momentum == "low");
feature thin_answers = state.turns.last(params.fatigue.thin_answers).count(|turn| is_thin(turn));
feature said_covered = state.turns.last(1).some(|turn| turn.response.matches(COVERED));
feature fatigued = features.low_turns == params.fatigue.low_turns
    || features.thin_answers == params.fatigue.thin_answers
    || features.said_covered;
feature momentum = if features.fatigued { "low" } else { state.momentum };

/// The answers that are signals, each by its turn's position.
feature signalling_turns = state.turns
    .map(|turn, position| position)
    .filter(|position| state.turns[position].response.matches(SIGNAL));

feature label_words =
    if features.signalling_turns.is_empty() || state.graph.nodes.len() < params.signals.common_among
    {
        []
    } else {
        state.graph.nodes.map(|node| node.label.content_words())
    };

/// The words that say what the sentences with a phrase are about.
fn subjects(response, phrase) {
    let words =
        response.sentences().filter(|sentence| sentence.matches(phrase)).join(" ").content_words();
    let most = params.signals.common_share * features.label_words.len();
    words.filter(|word| features.label_words.count(|label| word in label) <= most)
}

feature signals = features.signalling_turns.map(|position| #{
    turn: position + 1,
    key: features.focus_keys[position],
    subjects: subjects(state.turns[position].response, SIGNAL),
    is_admission: state.turns[position].response.matches(ADMISSION),
    admitted: subjects(state.turns[position].response, ADMISSION),
});

feature key = key_of(option.focus);
feature focus_words =
    if features.signals.is_empty() { [] } else { option.labels.join(" ").content_words() };

fn is_about(signal, words) {
    !option.focus.is_empty()
        && (signal.key == features.key || words.some(|word| word in features.focus_words))
}

/// The turns whose answers are signals about this focus.
feature signalled =
    features.signals.filter(|signal| is_about(signal, signal.subjects)).map(|signal| signal.turn);
feature admissions =
    features.signals.count(|signal| signal.is_admission && is_about(signal, signal.admitted));

/// Of each recent turn, the question that was asked and the template that it stood for.
feature recent_questions = {
    let questions = [];
    for position in max(state.turns.len() - params.redundancy.turns, 0)..state.turns.len() {
        let turn = state.turns[position];
        questions += [turn.question, question_for(turn.strategy, labels_of(turn.focus), position)];
    }
    questions
};
feature recent_words = features.recent_questions.map(|question| question.content_words());

feature question = question_for(option.id, option.labels, state.turns.len());

/// The most that this option's question is like a recent one.
feature likeness = {
    let words = features.question.content_words();
    features.recent_words.reduce(|most, earlier| max(most, jaccard(words, earlier)), 0.0)
};
