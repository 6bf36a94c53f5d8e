// Hears of changes from the server. A browser opens only six connections to it, so one tab listens for all.
import { root } from "./dom.js";

/**
 * @typedef {object} News
 * @property {string[]} [saved] the tasks whose record, job or forecast has changed
 * @property {string[]} [stepped] those that have taken a step
 * @property {string[]} [wrote] those that have new output
 * @property {string[]} [busy] those whose merge or push may have news
 * @property {boolean} [all] anything may have changed
 * @property {number} [waiting] how many tasks wait for the user
 * @property {boolean} [offline] the server cannot be reached
 */

/** @param {(news: News) => void} hear */
export function listen(hear) {
  const tabs = new BroadcastChannel(root);
  /** @type {News | null} What a tab that has just opened needs to know; null unless this one listens. */
  let standing = null;
  tabs.onmessage = ({ data }) => {
    if (data !== "hello") hear(data);
    else if (standing) tabs.postMessage(standing);
  };
  tabs.postMessage("hello");

  /** @param {News} news */
  const tell = (news) => {
    standing = { all: !news.offline, offline: news.offline, waiting: news.waiting ?? standing?.waiting };
    hear(news);
    tabs.postMessage(news);
  };
  const connect = () => {
    const source = new EventSource(`${root}/events`);
    source.onmessage = ({ data }) => tell(JSON.parse(data));
    source.onerror = () => {
      source.close();
      setTimeout(() => tell({ offline: true }), 200); // leaving the page closes the stream too
      setTimeout(connect, 1500);
    };
  };
  // The lock passes to another tab when this one goes.
  navigator.locks.request(root, () => new Promise(connect));
}
