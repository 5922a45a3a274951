"use strict";
const teams = require("./common.js").read("text", "options");

const GENERAL = 0, BILLING = 1, TECHNICAL = 2, SALES = 4;
const AMOUNT = /\$[0-9]+\.[0-9]{2}/g, ERROR_CODE = /ERR-[0-9]{3,}/, SPACE = /\s+/;

function hits(text, words) {
  let count = 0;
  for (const word of words) if (text.includes(word)) count++;
  return count;
}

function decide(s, decision) {
  const subject = s.subject.toLowerCase(), body = s.body.toLowerCase();
  const domain = s.sender.slice(s.sender.indexOf("@") + 1).toLowerCase();
  const tags = s.tags.split(",");

  const scores = decision.scores;
  for (let i = 0; i < teams.length; i++) {
    const team = teams[i];
    scores[i] = 0.5 * hits(subject, team.keywords) + 0.2 * hits(body, team.keywords)
      + (s.page.startsWith(team.section) ? 0.4 : 0) + (tags.includes(team.id) ? 0.6 : 0);
  }
  if (ERROR_CODE.test(s.body)) scores[TECHNICAL] += 0.7;
  scores[BILLING] += 0.25 * Math.min(s.body.match(AMOUNT)?.length ?? 0, 3);
  if (subject.startsWith("re:") || subject.startsWith("fwd:")) scores[GENERAL] += 0.15;
  if (s.body.trim().split(SPACE).length < 15) scores[GENERAL] += 0.3;
  if (subject.includes("urgent") || tags.includes("vip")) scores[GENERAL] *= 0.5;
  const isPersonal = domain === "mail.example" || domain === "post.example" || domain.endsWith(".edu");
  decision.vetoed[SALES] = isPersonal ? 1 : 0;
  decision.choose();
}

module.exports = { ids: teams.map((it) => it.id), decide };
