// The credential and who it belongs to.

import { thisDevice, thisTab } from "./storage.js";

export const session = {
  key: thisTab.get("key") ?? thisDevice.get("key"),
  /** The answer of /v1/me. */
  me: null,

  keep(onThisDevice) {
    thisDevice.clear("key");
    thisTab.clear("key");
    (onThisDevice ? thisDevice : thisTab).set("key", this.key);
  },

  signOut() {
    thisDevice.clear("key");
    thisTab.clear();
    location.reload();
  },

  // These only choose which controls to show. The server decides what is allowed.
  has(role) {
    return this.me.roles.includes(role) || this.me.roles.includes("admin");
  },

  owns(requestedBy) {
    return this.has("admin") || (this.has("ask") && requestedBy === this.me.name);
  },

  mayApprove(requestedBy) {
    return this.has("approve") && (this.me.allow_self_approval || requestedBy !== this.me.name);
  },
};
