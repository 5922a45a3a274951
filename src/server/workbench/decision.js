// One past decision: what the journal kept, and its explanation under the policy and the history that made it.

import { api, Latest } from "./api.js";
import { h, patch } from "./dom.js";
import { ExplanationView } from "./explanation.js";
import { brief, choicePath, moment } from "./format.js";
import { marks } from "./journal.js";
import { pretty, withValue } from "./json.js";
import { badge, card, facts, failure } from "./parts.js";
import { go, link } from "./route.js";

function figures(title, byName) {
  const pairs = Object.entries(byName ?? {}).map(([name, it]) => [name, typeof it === "number" ? brief(it) : it]);
  return pairs.length > 0 && [h("h3", {}, title), facts(pairs)];
}

const rewardBadge = (reward) => reward != null && badge(`reward ${brief(reward)}`, reward < 0 ? "bad" : "good");

function attemptCard({ attempts = [] }) {
  const item = ({ option, outcome, reward }) =>
    h("li", {}, h("div.marks", {}, h("b", {}, option), rewardBadge(reward)), h("pre", { tabindex: 0 }, pretty(outcome)));
  return attempts.length > 0 && card("Attempts", badge(attempts.length), h("ol.attempts", {}, attempts.map(item)));
}

/** With attempts, the outcome is that of the last one, and the reward is their sum. */
function outcomeCard(record) {
  const { choice, outcome, reward, attempts, superseded, then_rewards: innerRewards = [] } = record;
  if (outcome === undefined) {
    return card("Outcome", null, h("p.soft", {}, choice === null ? "There was no choice, so there is none." : "None has come yet."));
  }
  let level = record;
  const ofInner = innerRewards.map((it) => [(level = level.then).choice ?? "nothing", it ?? "none"]);
  return card("Outcome", [rewardBadge(reward), superseded && badge("amended")],
    attempts ? h("p.hint", {}, "The reward and its terms are sums over the attempts.") : h("pre", { tabindex: 0 }, pretty(outcome)),
    figures("Terms of the reward", record.terms),
    figures("Rewards of the inner decisions", Object.fromEntries(ofInner)),
    figures("Measures", record.measures),
    record.alerts?.map(({ name, event, reason }) => reason && h("p.hint", {}, `${name} ${event}: ${reason}`)));
}

export class DecisionView {
  /** @type {import("./route.js").Route} */
  #route = {};
  #policy;
  #record;
  /** Its inputs, as those of a test case. */
  #case;
  #shouldRetry = false;
  #title = h("h2", { tabindex: -1 });
  #back = h("a.back", {}, "‹ All decisions");
  #side = h("div.stack");
  #notices = h("div.notices");
  #explanation = new ExplanationView({
    flip: (path, value) => this.#try({ state: withValue(this.#case.state, path, value) }),
  });

  #body = h("div.split.waits", {}, this.#side, h("div.answer", {}, this.#notices, this.#explanation.element));
  #latest = new Latest(this.#body);

  element = h("div.stack", {}, h("div.toolbar", {}, this.#back, this.#title), this.#body);

  show(policy, route) {
    if (route.id !== this.#route.id) {
      this.#record = undefined;
      this.#explanation.element.hidden = true;
      patch(this.#side);
      patch(this.#notices);
      this.#latest.wait();
    }
    [this.#policy, this.#route] = [policy, route];
    this.#back.href = link({ ...route, id: "" });
    patch(this.#title, "Decision ", h("code", {}, route.id));
    this.#load();
  }

  focusOn() {
    this.#title.focus();
  }

  /** Only its outcome can still change. The list shows that far more cheaply than explaining it again. */
  async refresh() {
    if (this.#shouldRetry) return this.#load();
    if (!this.#record || this.#record.choice === null || this.#record.outcome !== undefined) return;
    const page = await api.decisions(this.#route.policy, { limit: 1, before: this.#record.sequence + 1 }).catch(() => {});
    if (page?.decisions[0]?.outcome !== undefined) await this.#load();
  }

  /** Opens its inputs in the try view. */
  #try(changes) {
    const inputs = JSON.stringify({ ...this.#case, ...changes });
    const stored = { from: this.#route.id, chose: choicePath(this.#record) };
    go({ policy: this.#route.policy, view: "try", inputs, ...(!changes && stored) });
  }

  #load() {
    this.#shouldRetry = false;
    const failed = (error) => {
      this.#shouldRetry = error.passing;
      if (error.code !== "unreachable") patch(this.#notices, failure("This decision can't be opened", error));
    };
    return this.#latest.ask(api.decision(this.#route.policy, this.#route.id), (answer) => this.#draw(answer), failed);
  }

  #draw({ record, case: inputs, explanation, problem, ...sources }) {
    [this.#record, this.#case] = [record, inputs];
    const { state, session, policy } = record;
    const isOther = policy !== this.#policy.policy;
    const pairs = [
      ["Choice", h("div.marks", {}, h("b", {}, choicePath(record)), marks(record))],
      ["Time", moment(record.time)],
      session && ["Session", h("a", { href: link({ policy: this.#route.policy, view: "journal", session }) }, session)],
      ["Policy", h("span", { title: policy }, policy?.slice(0, 8), isOther && [" ", badge("not the one serving")])],
    ];
    patch(this.#side,
      card("Record", null, facts(pairs.filter(Boolean))),
      card("State",
        state !== undefined && h("button.primary", { onclick: () => this.#try() }, "Try this decision"),
        state === undefined ? h("p.soft", {}, "The journal doesn't keep it.") : [
          h("pre", { tabindex: 0 }, pretty(state)),
          h("p.hint", {}, "Trying it gives the present policy this state, with the time, counters and history that it had.",
            record.masked && " Masked fields must be filled in again."),
        ]),
      attemptCard(record),
      outcomeCard(record));

    patch(this.#notices,
      problem && h("div.notice.warn", {}, h("strong", {}, "It can't be explained again"), h("pre", {}, problem)),
      !explanation && card("As the journal has it", null, h("pre", { tabindex: 0 }, pretty(record))));
    this.#explanation.element.hidden = !explanation;
    if (explanation) this.#explanation.show({ explanation, sources });
  }
}
