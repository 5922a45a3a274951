// What the policies share.
"use strict";
const fs = require("node:fs");

/** Reads generated JSON as a literal. Unlike JSON.parse, that interns every string, as Lua does. */
const literal = (json) => new Function(`return ${json}`)();

const read = (name, part) => literal(fs.readFileSync(`data/${name}/${part}.json`, "utf8"));

const toMap = (object) => new Map(Object.entries(object));

/** It is reused from one decision to the next. No choice is -1, and no confidence is NaN. */
class Decision {
  constructor(count) {
    this.scores = new Float64Array(count);
    this.vetoed = new Uint8Array(count);
    this.choice = -1;
    this.confidence = NaN;
  }

  /** Chooses the first of the best eligible options. Returns its lead over the next, or NaN without a choice. */
  choose() {
    const { scores, vetoed } = this;
    let choice = -1, best = -Infinity, second = -Infinity;
    for (let i = 0; i < scores.length; i++) {
      if (vetoed[i]) continue;
      const score = scores[i];
      if (score > best) {
        choice = i;
        second = best;
        best = score;
      } else if (score > second) {
        second = score;
      }
    }
    this.choice = choice;
    return best - second;
  }
}

module.exports = { Decision, literal, read, toMap };
