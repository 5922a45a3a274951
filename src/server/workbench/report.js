// The report's charts, alerts and graph, which the server draws.

import { api, Latest } from "./api.js";
import { h, patch } from "./dom.js";
import { emptyState, failure, routeFilter } from "./parts.js";
import { link } from "./route.js";

/** The only markup that the workbench takes from the server, which escapes every name and label in it. */
function sections(html, policy) {
  const template = h("template");
  template.innerHTML = html;
  for (const cell of template.content.querySelectorAll("[data-decision]")) {
    cell.replaceChildren(h("a", { href: link({ policy, view: "journal", id: cell.dataset.decision }) }, cell.textContent));
  }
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
  #filters = [routeFilter("Tenant", "tenant", "default"), routeFilter("Project", "project", "default")];
  #headline = h("div.marks");
  #notices = h("div.notices");
  #charts = h("div.charts.waits");
  #latest = new Latest(this.#charts);

  element = h("div.stack", {},
    h("div.toolbar", {}, this.#headline, this.#filters.map((filter) => filter.element)),
    this.#notices,
    this.#charts);

  /** @param {import("./api.js").Policy} policy @param {import("./route.js").Route} route */
  show(policy, route) {
    if (link(route) !== link(this.#route ?? {})) this.#clear();
    [this.#policy, this.#route] = [policy, route];
    this.#latest.wait();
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
      (error) => this.#clear(failure("The report can't be made", error)));
  }

  #clear(notice) {
    this.#html = undefined;
    patch(this.#headline, h("h2", {}, "Report"));
    patch(this.#notices, notice);
    patch(this.#charts);
  }

  #draw({ headline, html }) {
    const isEmpty = !html;
    patch(this.#headline, h("h2", {}, isEmpty ? "Report" : headline), h("span.hint", {}, "Updates by itself"));
    const source = this.#policy.decides ? "decisions and their outcomes" : "observations for this tenant and project";
    patch(this.#notices,
      isEmpty && emptyState("Nothing to report yet", `Charts appear here as the server takes ${source}.`));
    if (html !== this.#html) patch(this.#charts, sections(html, this.#route.policy));
    this.#html = html;
    this.#charts.querySelectorAll("svg.graph").forEach(crop);
  }
}
