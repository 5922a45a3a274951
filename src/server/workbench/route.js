// Where the user is, kept in the URL's hash so that any page can be linked to.

import { query } from "./api.js";

/** @typedef {{policy?: string, view?: string, id?: string, session?: string, before?: string, tenant?: string,
 *   project?: string, inputs?: string, live?: string, from?: string, chose?: string}} Route */

/** @returns {Route} */
export const currentRoute = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** @param {Route} route */
export const link = (route) => `#${query(route)}`;

/** @param {Route} route */
export const go = (route) => location.assign(link(route));

/** Changes a filter, without a step in the browser's history for each letter. @param {Route} fields */
export const refine = (fields) => location.replace(link({ ...currentRoute(), ...fields }));

/** Writes what a view already shows into the address. @param {Route} route */
export const remember = (route) => history.replaceState(null, "", link(route));
