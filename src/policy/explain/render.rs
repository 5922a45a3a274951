//! Renders an explanation as text.

use std::collections::BTreeMap;
use std::fmt;

use anstyle::{AnsiColor, Style};

use super::explanation::Explanation;
use crate::diagnostic::table::{Cell, brief, printable, short, table};
use crate::diagnostic::{abridge, abridge_to, count};
use crate::lang::runtime::{Change, DeclarationInfo, Reason, Step};
use crate::policy::Flip;
use crate::policy::config::file::{Combine, Select};
use crate::policy::pipeline::recording::ConditionTrace;

const BOLD: Style = Style::new().bold();
const FAINT: Style = Style::new().dimmed();
const GOOD: Style = AnsiColor::Green.on_default().bold();
const BAD: Style = AnsiColor::Red.on_default();

/// Options beyond these are counted, not shown.
const MOST_OPTIONS: usize = 24;
const FEW_OPTIONS: usize = 4;
const MOST_LINES_PER_RULE: usize = 4;
const MOST_FLIPS: usize = 5;
const PAGE_WIDTH: usize = 100;

fn flip_rows(flips: &[Flip]) -> Vec<Vec<Cell>> {
    let none = flips.is_empty().then(|| Cell::new("no change of one field that was tried", FAINT));
    flips
        .iter()
        .take(MOST_FLIPS)
        .map(|flip| Cell::plain(flip.to_string()))
        .chain(none)
        .map(|cell| vec![cell])
        .collect()
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

/// Renders each table that has rows, under its title.
pub(super) fn sections_text(sections: &[(&str, Vec<Vec<Cell>>)], styled: bool) -> String {
    let section = |(title, rows): &(&str, Vec<Vec<Cell>>)| {
        format!("\n{}\n{}", Cell::new(title, BOLD).paint(styled), table(rows, usize::MAX, styled))
    };
    sections.iter().filter(|(_, rows)| !rows.is_empty()).map(section).collect()
}

impl Explanation {
    /// Two lines that give the choice, and what settled it.
    pub(super) fn headline(&self, styled: bool) -> String {
        let decision = &self.decision;
        let choice =
            decision.verdict.choice.map_or(Cell::new("nothing", BAD), |it| Cell::new(self.label(it), GOOD));
        let confidence =
            decision.confidence().map(|it| format!(", with confidence {}", brief(it))).unwrap_or_default();
        format!("Chose {}{confidence}\n{}\n", choice.paint(styled), printable(&self.summary()))
    }

    pub(crate) fn render(&self, styled: bool) -> String {
        let decision = &self.decision;
        let mut text = self.headline(styled);
        if decision.error().is_none() {
            text += &self.scores(styled);
        }
        let why_not = format!("Why not {}", self.why_not.as_ref().map_or("", |it| &it.option));
        let outcomes = self.beliefs.as_ref().map_or(0, |beliefs| beliefs.outcomes as usize);
        let learned = format!("Learned from {}", count(outcomes, "outcome"));
        let sections = [
            ("What moved its score", self.contributions()),
            (&learned, self.evidence()),
            ("Options", self.legend()),
            ("Counters", self.counters(self.shown())),
            ("Reasons", self.reasons()),
            ("Fired", self.conditions(true, &|_, _| true)),
            ("Did not fire", self.conditions(false, &|_, _| true)),
            ("Features", self.feature_rows(self.shown())),
            ("Debug", self.debug_rows(self.shown())),
            ("Outputs", self.outputs()),
            ("What would flip it", self.flips.as_deref().map(flip_rows).unwrap_or_default()),
            (&why_not, self.obstacle_rows()),
        ];
        [text, sections_text(&sections, styled), self.inner_text(styled, |inner| inner.render(styled))]
            .concat()
    }

    /// Indents what `render` gives for the inner decision, if there is one, under a heading.
    pub(super) fn inner_text(&self, styled: bool, render: impl FnOnce(&Self) -> String) -> String {
        let option = self.decision.verdict.choice.or(self.recording.choice);
        let Some((option, inner)) = option.zip(self.then()) else { return String::new() };
        let (text, label) = (render(inner), self.recorded_label(option));
        if text.is_empty() {
            return text;
        }
        let title = format!("Then {label} asked {}", abridge(&inner.policy.name));
        let indented =
            text.lines().map(|line| format!("{}{line}\n", if line.is_empty() { "" } else { "  " }));
        format!("\n{}\n{}", Cell::new(title, BOLD).paint(styled), indented.collect::<String>())
    }

    pub(super) fn shown(&self) -> &[usize] {
        let listed = self.decision.listed();
        &listed[..listed.len().min(MOST_OPTIONS)]
    }

    /// An option's id, with a number if other options have the same id.
    pub(super) fn label(&self, option: usize) -> String {
        let id = self.decision.id(option);
        let namesakes = || self.decision.order().iter().filter(|other| self.decision.id(**other) == id);
        match namesakes().position(|other| *other == option).filter(|_| namesakes().nth(1).is_some()) {
            Some(position) => format!("{} #{}", abridge(id), position + 1),
            None => abridge(id),
        }
    }

    pub(in crate::policy) fn summary(&self) -> String {
        let (verdict, options) = (&self.decision.verdict, &self.decision.eval.standings);
        if let Some(fault) = &verdict.fault {
            return format!("It is the `on_error` option, because of {}", fault.one_line());
        }
        let Some(leader) = verdict.leader else {
            return if options.is_empty() { "Nothing was offered." } else { "Every option was vetoed." }
                .to_owned();
        };
        let runner_up = self.decision.order().iter().find(|it| **it != leader && options[**it].is_eligible());
        let runner_up = runner_up.map(|it| (self.label(*it), options[leader].score - options[*it].score));
        let lead = match (self.policy.select, &runner_up) {
            (_, None) => "was the only eligible option".to_owned(),
            (Select::First, _) => "was the first eligible option".to_owned(),
            (_, Some((next, 0.0))) => format!("was in a tie with {next}, and won by being listed first"),
            (_, Some((next, margin))) => format!("scored highest, {} ahead of {next}", brief(*margin)),
        };
        // This ends the sentence when a force or exploration chose another option than the leader.
        let leader_lost = match &runner_up {
            Some((next, 0.0)) if !matches!(self.policy.select, Select::First) => format!(
                ". Otherwise {} would have won a tie with {next}, by being listed first.",
                self.label(leader)
            ),
            _ => format!(", though {} {lead}.", self.label(leader)),
        };
        let probability = brief(self.decision.probability());
        let mut summary = match verdict.forced_by.map(|rule| self.policy.actor(rule).title()) {
            None if verdict.choice != Some(leader) => {
                format!("Exploration drew it, with probability {probability}{leader_lost}")
            }
            None if !verdict.probabilities.is_empty() && runner_up.is_some() => {
                format!("It {lead}. Exploration kept it, with probability {probability}.")
            }
            None => format!("It {lead}."),
            Some(rule) if verdict.choice == Some(leader) => format!("The {rule} forced it. It also {lead}."),
            Some(rule) => format!("The {rule} forced it{leader_lost}"),
        };
        for step in self
            .steps
            .iter()
            .filter(|step| matches!(step.change, Change::Forced(_)))
            .take(MOST_LINES_PER_RULE)
        {
            if let Some(veto) = options[step.option].vetoed_by() {
                let (rule, veto) = (self.decision.name(step.actor), self.decision.name(veto));
                summary += &format!(
                    " The force of {} by `{rule}` was ignored: `{veto}` vetoed it.",
                    self.label(step.option)
                );
            }
        }
        summary
    }

    pub(super) fn step(&self, step: &Step) -> String {
        let signed = |amount: f64| format!("{}{}", if amount > 0.0 { "+" } else { "" }, brief(amount));
        match step.change {
            Change::Scored { value, weight } if self.policy.combine == Combine::Product => {
                format!("×{}", brief(value.powf(weight)))
            }
            Change::Scored { value, weight } => signed(value * weight),
            Change::Added(amount) => signed(amount),
            Change::Scaled(factor) => format!("×{}", brief(factor)),
            Change::Vetoed => "veto".to_owned(),
            Change::Forced(_) if self.is_obeyed(step) => "force".to_owned(),
            Change::Forced(_) => "ignored force".to_owned(),
        }
    }

    /// Renders what each scorer and rule gave each option, split into tables that fit the page.
    fn scores(&self, styled: bool) -> String {
        let mut by_actor: BTreeMap<usize, BTreeMap<usize, Vec<&Step>>> = BTreeMap::new();
        let is_listed = |step: &&Step| self.decision.top().is_none() || self.shown().contains(&step.option);
        self.steps.iter().filter(is_listed).for_each(|step| {
            by_actor.entry(step.actor).or_default().entry(step.option).or_default().push(step)
        });
        // Among many options, a row that changes no score only hides those that do.
        if self.shown().len() > FEW_OPTIONS {
            by_actor.retain(|_, by_option| by_option.values().flatten().any(|step| !self.is_neutral(step)));
        }
        let mut by_actor = Vec::from_iter(by_actor);
        // The `learned` step has the last number, but comes before the rules.
        by_actor.sort_by_key(|(actor, _)| {
            *actor >= self.policy.weights.len() && *actor != self.policy.learned_actor()
        });
        let names = by_actor.iter().map(|(actor, _)| {
            match self.policy.weights.get(*actor).filter(|weight| **weight != 1.0) {
                Some(weight) => {
                    Cell::plain(format!("{} (weight {})", self.decision.name(*actor), brief(*weight)))
                }
                None => Cell::plain(self.decision.name(*actor)),
            }
        });
        let names: Vec<Cell> =
            [Cell::default()].into_iter().chain(names).chain([Cell::new("score", BOLD)]).collect();
        let column = |option: usize| -> Vec<Cell> {
            let candidate = &self.decision.eval.standings[option];
            let style = match candidate.vetoed_by() {
                Some(_) => BAD,
                None if self.decision.verdict.choice == Some(option) => GOOD,
                None => BOLD,
            };
            let given = by_actor.iter().map(|(_, by_option)| {
                let steps = by_option.get(&option).into_iter().flatten();
                let text = abridge(&steps.map(|step| self.step(step)).collect::<Vec<_>>().join(", "));
                Cell::new(&text, if matches!(text.as_str(), "0" | "×1") { FAINT } else { Style::new() })
            });
            let score = Cell::new(brief(candidate.score), style);
            [Cell::new(self.label(option), style)].into_iter().chain(given).chain([score]).collect()
        };

        let width = |column: &[Cell]| 2 + column.iter().map(Cell::width).max().unwrap_or(0);
        let mut pages: Vec<Vec<Vec<Cell>>> = Vec::new();
        for column in self.shown().iter().map(|option| column(*option)) {
            match pages.last_mut() {
                Some(page)
                    if page.iter().chain([&column]).map(|it| width(it)).sum::<usize>() <= PAGE_WIDTH =>
                {
                    page.push(column)
                }
                _ => pages.push(vec![names.clone(), column]),
            }
        }
        let rows = |page: &[Vec<Cell>]| {
            (0..names.len()).map(|row| page.iter().map(|it| it[row].clone()).collect()).collect()
        };
        let mut text: String = pages
            .iter()
            .map(|page| -> Vec<_> { rows(page) })
            .map(|it| format!("\n{}", table(&it, 1, styled)))
            .collect();
        if let more @ 1.. = self.decision.order().len() - self.shown().len() {
            let is_cut = self.decision.listed().len() < self.decision.order().len();
            let remedy = if is_cut { "any of which `--why-not` explains" } else { "which `--json` has" };
            text += &format!("  … and {more} more, {remedy}\n");
        }
        text
    }

    pub(super) fn is_neutral(&self, step: &Step) -> bool {
        matches!(step.change, Change::Scored { value, .. } if value == self.decision.eval.start().score)
    }

    /// Rows for the scorers that changed the choice's score and have a description. Empty if there are few options.
    fn contributions(&self) -> Vec<Vec<Cell>> {
        let counts =
            |step: &&Step| Some(step.option) == self.decision.verdict.choice && !self.is_neutral(step);
        let row = |step: &Step| {
            let info = Some(self.policy.actor(step.actor))
                .filter(|it| it.keyword == "scorer" && !it.description.is_empty())?;
            Some(vec![Cell::plain(&info.name), Cell::plain(self.step(step)), Cell::plain(&info.description)])
        };
        self.steps
            .iter()
            .filter(|_| self.shown().len() > FEW_OPTIONS)
            .filter(counts)
            .filter_map(row)
            .collect()
    }

    /// Rows with what the `learned` step rests on for each option.
    fn evidence(&self) -> Vec<Vec<Cell>> {
        let beliefs = self.beliefs_by_option();
        let row = |option: &usize| {
            let belief =
                (*beliefs.get(*option)?).filter(|_| self.beliefs.iter().any(|all| all.outcomes > 0))?;
            let signed =
                |amount: f32| format!("{}{}", if amount > 0.0 { "+" } else { "" }, short(amount.into()));
            let mattered =
                belief.evidence.mattered.iter().map(|(name, amount)| format!("{name} {}", signed(*amount)));
            let cells = [
                self.label(*option),
                format!("{} ± {}", signed(belief.amount), short(belief.spread.into())),
                count(belief.evidence.outcomes as usize, "outcome"),
                mattered.collect::<Vec<_>>().join(", "),
            ];
            Some(cells.map(Cell::plain).into())
        };
        self.shown().iter().filter_map(row).collect()
    }

    /// Rows with the data of each offered option, which tells apart those with the same id.
    fn legend(&self) -> Vec<Vec<Cell>> {
        let offered = self.shown().iter().filter(|option| **option >= self.policy.listed.len());
        let row = |option: &usize| {
            let data =
                serde_json::to_string(&self.decision.data(*option)).ok().filter(|data| data != "{}")?;
            Some(vec![Cell::plain(self.label(*option)), Cell::plain(abridge_to(&data, PAGE_WIDTH))])
        };
        offered.filter_map(row).collect()
    }

    fn reasons(&self) -> Vec<Vec<Cell>> {
        let row = |reason: &Reason| {
            let prefix = reason.option.map(|option| format!("{}: ", self.label(option))).unwrap_or_default();
            vec![
                Cell::plain(self.decision.name(reason.actor)),
                Cell::plain(format!("{prefix}{}", self.decision.text(reason))),
            ]
        };
        let is_shown = |reason: &&Reason| reason.option.is_none_or(|it| self.shown().contains(&it));
        self.decision.eval.reasons.iter().filter(is_shown).map(row).collect()
    }

    /// The rules that fired with their conditions, or those that didn't with the clauses that failed. `is_wanted` picks
    /// the rules, and the options that a per-option rule is shown for.
    pub(super) fn conditions(
        &self,
        fired: bool,
        is_wanted: &dyn Fn(&DeclarationInfo, Option<usize>) -> bool,
    ) -> Vec<Vec<Cell>> {
        let mut rows = Vec::new();
        for traces in self.recording.conditions.chunk_by(|left, right| left.actor == right.actor) {
            let info = self.policy.actor(traces[0].actor);
            let wanted = Vec::from_iter(traces.iter().filter(|trace| is_wanted(info, trace.option)));
            if wanted.is_empty() || wanted.iter().any(|trace| trace.held) != fired {
                continue;
            }
            let mut lines: Vec<Cell> =
                self.clauses(&wanted, traces.len(), fired).into_iter().map(Cell::plain).collect();
            lines
                .extend((fired && !info.description.is_empty()).then(|| Cell::new(&info.description, FAINT)));
            let names = [Cell::plain(&info.name)].into_iter().chain(std::iter::repeat_with(Cell::default));
            rows.extend(names.zip(lines).map(|(name, line)| vec![name, line]));
        }
        let extensions = &self.policy.program.extensions;
        let reviews_ran = self
            .recording
            .conditions
            .last()
            .is_some_and(|it| it.actor >= extensions.scorers.len() + extensions.rules.len());
        if !fired && !reviews_ran && self.decision.error().is_none() {
            let why = self.why_reviews_were_skipped();
            rows.extend(
                extensions
                    .reviews
                    .iter()
                    .filter(|review| is_wanted(&review.info, None))
                    .map(|review| vec![Cell::plain(&review.info.name), Cell::new(why, FAINT)]),
            );
        }
        rows
    }

    pub(super) fn why_reviews_were_skipped(&self) -> &'static str {
        match self.decision.choice() {
            Some(_) => "skipped: a rule forced the choice",
            None => "skipped: nothing was eligible",
        }
    }

    /// Returns the lines for one rule's conditions. Options for which the clause is the same share a line.
    fn clauses(&self, traces: &[&ConditionTrace], all_options: usize, held: bool) -> Vec<String> {
        let mut groups: Vec<(&str, Vec<usize>)> = Vec::new();
        for trace in traces.iter().filter(|trace| trace.held == held) {
            let clause = trace.clause.as_deref().unwrap_or("always");
            match groups.iter().take(MOST_LINES_PER_RULE).position(|(known, _)| *known == clause) {
                Some(group) => groups[group].1.extend(trace.option),
                None => groups.push((clause, trace.option.into_iter().collect())),
            }
        }
        let left_out: usize = groups.iter().skip(MOST_LINES_PER_RULE).map(|(_, options)| options.len()).sum();
        let line = |(clause, options): &(&str, Vec<usize>)| {
            let labels: Vec<String> =
                options.iter().take(MOST_OPTIONS).map(|option| self.label(*option)).collect();
            let is_for_all = options.is_empty() || options.len() == all_options && options.len() > 1;
            if is_for_all {
                (*clause).to_owned()
            } else {
                format!("{}: {clause}", abridge(&labels.join(", ")))
            }
        };
        let more = (left_out > 0).then(|| format!("… and {left_out} more"));
        groups.iter().take(MOST_LINES_PER_RULE).map(line).chain(more).collect()
    }

    fn obstacle_rows(&self) -> Vec<Vec<Cell>> {
        let Some(why_not) = &self.why_not else { return Vec::new() };
        let flips = why_not.flips.iter().take(MOST_FLIPS).map(ToString::to_string);
        why_not.obstacles.iter().cloned().chain(flips).map(|line| vec![Cell::plain(line)]).collect()
    }

    /// Each counter's value. One that is keyed by the option shows those of these options that aren't 0.
    pub(super) fn counters(&self, options: &[usize]) -> Vec<Vec<Cell>> {
        let values = self.decision.counters();
        let row = |(name, value): (&String, &serde_json::Value)| {
            let of_option = |option: &usize| {
                let value = values.get(name, Some((self.decision.id(*option), *option)));
                (value != 0.0).then(|| format!("{value} for {}", self.label(*option)))
            };
            let mut parts: Vec<String> = value.as_f64().map(|it| it.to_string()).into_iter().collect();
            if parts.is_empty() {
                parts.extend(options.iter().filter_map(of_option));
                let rest = if parts.is_empty() { "0 for every option" } else { "0 for the others" };
                parts.extend((parts.len() < options.len()).then(|| rest.to_owned()));
            }
            vec![Cell::plain(name), Cell::plain(parts.join(", "))]
        };
        values.0.iter().map(row).collect()
    }

    fn outputs(&self) -> Vec<Vec<Cell>> {
        let json =
            |value| self.decision.view().and_then(|view| serde_json::to_string(&view.show(value)).ok());
        self.decision
            .outputs()
            .map(|(name, value)| vec![Cell::plain(name), Cell::plain(json(value).unwrap_or_default())])
            .collect()
    }
}
