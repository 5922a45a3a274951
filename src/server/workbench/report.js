// The report's charts, alerts and graph, which the server draws.

import { api, Latest } from "./api.js";
import { h, patch } from "./dom.js";
import { emptyState, failure, routeFilter } from "./parts.js";

/** The only markup that the workbench takes from the server, which escapes every name and label in it. */
function sections(html) {
  const template = h("template");
  template.innerHTML = html;
  return [...template.content.children].map((section) => {
    const title = section.querySelector("h2")?.textContent ?? "";
    section.dataset.key = title;
    for (const chart of section.querySelectorAll("svg")) chart.setAttribute("aria-label", title);
    return section;
  });
}

/** The server leaves room for the longest possible labels. A browser can measure them, and crop the unused margin. */
function crop(drawing) {
  const { x, y, width, height } = drawing.getBBox();
  const reach = Math.ceil(Math.max(220, -x, -y, x + width, y + height)) + 8;
  if (width) drawing.setAttribute("viewBox", `${-reach} ${-reach} ${2 * reach} ${2 * reach}`);
}

export class ReportView {
  #policy;
  #route;
  #html;
  #latest = new Latest();
  #filters = [routeFilter("Tenant", "tenant", "default"), routeFilter("Project", "project", "default")];
  #headline = h("div.marks");
  #notices = h("div.notices");
  #charts = h("div.charts");

  element = h("div.stack", {},
    h("div.toolbar", {}, this.#headline, this.#filters.map((filter) => filter.element)),
    this.#notices,
    this.#charts);

  /** @param {import("./api.js").Policy} policy @param {import("./route.js").Route} route */
  show(policy, route) {
    [this.#policy, this.#route] = [policy, route];
    for (const filter of this.#filters) {
      filter.element.hidden = !policy.observes;
      filter.show(route);
    }
    this.refresh();
  }

  refresh() {
    const { policy, tenant, project } = this.#route;
    return this.#latest.ask(api.report(policy, { tenant: tenant || "default", project: project || "default" }),
      (report) => this.#draw(report),
      (error) => error.code !== "unreachable" && patch(this.#notices, failure("The report can't be made", error)));
  }

  #draw({ records, headline, rolled_back, html }) {
    const isEmpty = !records && !(this.#policy.observes && html);
    patch(this.#headline, h("h2", {}, isEmpty ? "Report" : headline), h("span.hint", {}, "Updates by itself"));
    const source = this.#policy.decides ? "decisions and their outcomes" : "observations for this tenant and project";
    patch(this.#notices,
      rolled_back && h("div.notice.warn", {}, h("strong", {}, "Rolled back"),
        h("p", {}, "The baseline decides until an alert resumes this policy.")),
      isEmpty && emptyState("Nothing to report yet", `Charts appear here as the server takes ${source}.`));
    const shown = isEmpty ? "" : html;
    if (shown !== this.#html) patch(this.#charts, sections(shown));
    this.#html = shown;
    this.#charts.querySelectorAll("svg.graph").forEach(crop);
  }
}
