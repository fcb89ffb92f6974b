// The channel between a browser tab and its workspace. It carries all views' events, uploads and downloads.

class Tab {
  constructor() {
    this.token = [...crypto.getRandomValues(new Uint8Array(24))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
    this.previousToken = this.readStorage("token");
    this.query = location.search;
    // Only navigation to a new URL overrides the workspace; a reload or Back restores it unchanged.
    const navigationType = performance.getEntriesByType("navigation")[0]?.type;
    this.isNewUrl = navigationType === "navigate" && this.query !== this.readStorage("query");
    this.pendingEvents = [];
    this.eventCount = 0;
    this.idleCallbacks = [];
    this.pastedText = "";
    addEventListener("pagehide", () => fetch("cutline-leave", { method: "POST", headers: { "X-Tab": this.token }, keepalive: true }));
    addEventListener("pageshow", (event) => event.persisted && location.reload());
    // Collapse the sidebar after navigation, because on a phone it covers the page.
    addEventListener("click", ({ target }) => {
      if (target.closest("[data-testid=stSidebar] a")) document.querySelector("[data-testid=stSidebarCollapseButton] button")?.click();
    }, { capture: true });
    // Resend after a reconnection: the server may have a new session, which has no widget state until it runs.
    new MutationObserver(([{ target }]) => target.dataset.testConnectionState === "CONNECTED" && this.flushEvents()).observe(
      document.body,
      { subtree: true, attributeFilter: ["data-test-connection-state"] },
    );
  }

  // Return the stored value of `name`, or null. If storage is blocked, only restoring after a reload is lost.
  readStorage(name) {
    try {
      return sessionStorage.getItem(`cutline.${name}`);
    } catch {
      return null;
    }
  }

  // Store `value` under `name` in sessionStorage, unless storage is blocked.
  writeStorage(name, value) {
    try {
      sessionStorage.setItem(`cutline.${name}`, value);
    } catch {}
  }

  // Send the handshake and all unacknowledged events, because Streamlit keeps only the last of rapid messages.
  // `sequence` makes each message distinct, so that an identical one still triggers a run.
  flushEvents() {
    this.postMessage({ tab: this.token, handshake: this.handshake ?? {}, events: [...this.pendingEvents], sequence: (this.messageCount = (this.messageCount ?? 0) + 1) });
  }

  // Queue and send the event `action` with `value`. The view `root`, if given, is busy until it is acknowledged.
  sendEvent(action, value, root) {
    this.pendingEvents.push({ action, value, id: ++this.eventCount });
    if (root) root.ariaBusy = true;
    this.flushEvents();
  }

  // Drop the events up to `lastEventId`. If none is left, clear the views' busy state and run `idleCallbacks`.
  acknowledgeEvents(lastEventId) {
    this.pendingEvents = this.pendingEvents.filter((event) => event.id > lastEventId);
    if (this.pendingEvents.length) return;
    for (const root of document.querySelectorAll(".cutline[aria-busy=true]:not(.working)")) root.ariaBusy = false;
    for (const resolve of this.idleCallbacks.splice(0)) resolve();
  }

  // Reply once to `nonce` with the token, query and plans from which the server restores the workspace.
  sendHandshake(nonce) {
    if (this.handshake?.nonce === nonce) return;
    const { previousToken, query, isNewUrl } = this;
    this.handshake = { nonce, previous_token: previousToken, query, is_new_address: isNewUrl, plans: this.plans ?? this.readStorage("plans") };
    this.flushEvents();
  }

  // Apply the server's state: update the URL and sessionStorage, and clear pasted text if data was purged.
  syncState({ query, plans, last_event_id: lastEventId, purge_count: purgeCount }) {
    if (purgeCount > this.purgeCount) {
      this.pastedText = "";
      for (const textarea of document.querySelectorAll(".cutline textarea")) textarea.value = "";
    }
    this.purgeCount = purgeCount;
    const search = query && `?${query}`;
    history.replaceState(history.state, "", location.pathname + search); // st.query_params would add a history entry
    Object.assign(this, { plans, query: search, isNewUrl: false, handshake: null });
    for (const [name, value] of Object.entries({ token: this.token, query: search, plans })) this.writeStorage(name, value);
    this.acknowledgeEvents(lastEventId);
  }

  // Upload `file` as `name`, then send `action` from the view `root`. `onProgress` receives the fraction sent.
  uploadFile(action, file, name, root, onProgress) {
    if (file.size > this.maxUploadBytes) {
      const sizeLimit = `${(this.maxUploadBytes / 2 ** 20).toLocaleString("en")} MB`;
      return this.sendEvent("show_error", `${name} is past the limit of ${sizeLimit}. Keep only the columns that you need.`);
    }
    const request = new XMLHttpRequest();
    request.open("POST", "cutline-upload");
    const headers = { "X-Tab": this.token, "X-Name": encodeURIComponent(name), "X-Size": file.size };
    for (const header of Object.entries(headers)) request.setRequestHeader(...header);
    request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    request.onloadend = () => {
      root.classList.remove("working");
      onProgress(0);
      if (request.status === 200) this.sendEvent(action, request.responseText, root);
      else this.sendEvent("show_error", request.responseText.slice(0, 200) || "The upload failed. Try again.", root);
    };
    root.classList.add("working");
    root.ariaBusy = true;
    request.send(file);
  }

  // Download `downloadName` once all pending events are acknowledged, so that the file reflects them.
  async downloadFile(downloadName) {
    if (this.pendingEvents.length) await new Promise((resolve) => this.idleCallbacks.push(resolve));
    try {
      const response = await fetch(`cutline-download?file=${encodeURIComponent(downloadName)}`, { method: "POST", headers: { "X-Tab": this.token } });
      if (!response.ok) return this.sendEvent("show_error", (await response.text()).slice(0, 300));
      const href = URL.createObjectURL(await response.blob());
      Object.assign(document.createElement("a"), { href, download: decodeURIComponent(response.headers.get("X-Name")) }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    } catch {
      this.sendEvent("show_error", "The download failed. Try again.");
    }
  }
}

// Create the Tab once, connect it to this component's `setStateValue`, and announce that it is ready.
export default function ({ data, setStateValue }) {
  window.cutline ??= new Tab();
  Object.assign(cutline, { maxUploadBytes: data.max_upload_bytes, postMessage: (message) => setStateValue("message", message) });
  dispatchEvent(new Event("cutline"));
}
