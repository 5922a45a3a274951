"use strict";

function decide(s, decision) {
  const payments = s.payments;
  let settled = 0, sum = 0, spentToday = 0, recentDeclines = 0, tiny = 0, hops = 0, knowsCountry = false;
  for (const it of payments) {
    if (!it.declined) {
      settled++;
      sum += it.amount;
      if (it.minutes_ago < 1440) spentToday += it.amount;
      if (it.country === s.country) knowsCountry = true;
    } else if (it.minutes_ago < 720) {
      recentDeclines++;
    }
    if (it.amount < 2) tiny++;
  }
  for (let i = 1; i < payments.length; i++) {
    const earlier = payments[i - 1], later = payments[i];
    if (earlier.country !== later.country && earlier.minutes_ago - later.minutes_ago < 120) hops++;
  }
  const usual = sum / Math.max(settled, 1);
  let squares = 0;
  for (const it of payments) if (!it.declined) squares += (it.amount - usual) * (it.amount - usual);
  const surprise = (s.amount - usual) / (Math.sqrt(squares / Math.max(settled, 1)) + 1);
  const deviceRisk = s.device_risks.reduce((smoothed, risk) => 0.8 * smoothed + 0.2 * risk, 0);

  const { scores, vetoed } = decision;
  scores[0] = 1 - deviceRisk - (knowsCountry ? 0 : 0.2);
  scores[1] = 0.3 + deviceRisk + (knowsCountry ? 0 : 0.3);
  scores[2] = 0.1 * Math.min(Math.max(surprise, 0), 8) + (hops >= 2 ? 0.15 * hops : 0);
  scores[3] = 0.25 * recentDeclines + (tiny >= 4 ? 0.5 : 0);
  vetoed[0] = spentToday + s.amount > 1500 ? 1 : 0;
  vetoed[3] = s.device_risks.every((risk) => risk < 0.4) ? 1 : 0;
  decision.confidence = Math.min(0.5 + decision.choose(), 1);
}

module.exports = { ids: ["approve", "challenge", "review", "decline"], decide };
