// Mounts HTML from Python, draws its charts, and sends clicks, field values and files to the server.

// Load plotly.min.js once, and return a promise that resolves when it is ready.
function loadPlotly() {
  window.cutlinePlotly ??= new Promise((resolve) => {
    document.head.append(Object.assign(document.createElement("script"), { src: "plotly.min.js", onload: resolve }));
  });
  return window.cutlinePlotly;
}

// Release the resize observers and Plotly resources of `canvases`.
function discardCharts(canvases) {
  for (const canvas of canvases) {
    canvas.resizeObserver?.disconnect();
    window.Plotly?.purge(canvas);
  }
}

// Replace the content of `root` with `html`, preserving unchanged charts and the focus to avoid flicker.
function replaceContent(root, html) {
  const oldCanvases = new Map([...root.querySelectorAll(".canvas")].map((canvas) => [canvas.dataset.spec, canvas]));
  const getVisibleControls = () => [...root.querySelectorAll("button, input, summary, [tabindex]")].filter((control) => control.checkVisibility());
  const focusedElement = document.activeElement, focusIndex = root.contains(focusedElement) ? getVisibleControls().indexOf(focusedElement) : -1;
  root.innerHTML = html;
  for (const canvas of root.querySelectorAll(".canvas")) {
    const reusableCanvas = oldCanvases.get(canvas.dataset.spec);
    if (reusableCanvas) canvas.replaceWith(reusableCanvas);
    oldCanvases.delete(canvas.dataset.spec);
  }
  discardCharts(oldCanvases.values());
  bindCopyButtons(root);
  if (focusIndex >= 0) {
    const controls = getVisibleControls(), matchingControl = focusedElement.ariaLabel && controls.find((control) => control.ariaLabel === focusedElement.ariaLabel);
    (matchingControl || controls[Math.min(focusIndex, controls.length - 1)])?.focus({ preventScroll: true }); // if it was removed, focus its successor
  }
  if (root.querySelector(".canvas")) loadPlotly().then(() => drawCharts(root));
}

// Send the value of `field`. Fields of a group are validated together, so they are all sent, as a JSON object.
function sendField(root, field) {
  const { group } = field.dataset;
  root.sentFields = group ? [...root.querySelectorAll(`[data-group=${group}]`)] : [field];
  const values = Object.fromEntries(root.sentFields.map(({ dataset, value }) => [dataset.field, value]));
  root.sendEvent(group ?? field.dataset.field, group ? JSON.stringify(values) : field.value);
}

// Set the fields under `root` to `values`, except one that is being edited or whose input was rejected.
function fillFields(root, { values, has_error: hasError }) {
  for (const field of root.querySelectorAll("[data-field]")) {
    const value = values[field.dataset.field];
    const isRejected = hasError && root.sentFields?.includes(field) && field.value !== value;
    field.ariaInvalid = Boolean(isRejected);
    if (field.type === "radio") field.checked = field.value === value;
    else if (!field.isEdited && !isRejected) field.value = value;
  }
}

// Close the open menus on Escape, or on a pointer press outside them.
function closeMenus({ target, key }) {
  for (const menu of document.querySelectorAll(".cutline .menu[open]")) {
    if (key ? key === "Escape" : !menu.contains(target)) menu.open = false;
  }
}
addEventListener("pointerdown", closeMenus);
addEventListener("keydown", closeMenus);

// Handle the clicks, input and file selections of all controls under `root` by event delegation.
function bindViewEvents(root) {
  root.sendEvent = (action, value) => cutline.sendEvent(action, value, root);
  root.onclick = async (event) => {
    const button = event.target.closest("[data-action], [data-file], [data-paste]");
    if (!button) return;
    const { action, value, file: downloadName } = button.dataset;
    if (downloadName) {
      if (button.ariaDisabled) return;
      button.ariaDisabled = true; // a disabled button would lose the focus
      await cutline.downloadFile(downloadName);
      button.ariaDisabled = null;
    } else if (action === "move") {
      root.slider.moveToThreshold(value);
      root.slider.commitThreshold();
    } else if (action) {
      root.sendEvent(action, value ?? root.slider?.activeField.value ?? "");
    } else {
      cutline.uploadFile("upload_file", new Blob([cutline.pastedText]), "pasted.txt", root, () => {});
    }
  };
  root.oninput = ({ target }) => {
    target.isEdited = true;
    target.isSent = target.matches("[pattern]:valid");
    if (target.isSent) sendField(root, target);
    if (target.matches("textarea")) cutline.pastedText = target.value;
  };
  // Retyping a field's own value fires no change event.
  root.addEventListener("focusout", ({ target }) => (target.isEdited = false));
  root.onchange = ({ target }) => {
    target.isEdited = false;
    if (target.dataset.field) {
      if (!target.isSent) sendField(root, target); // a duplicate would race with the click that took the focus
    } else if (target.files?.length) {
      const [file] = target.files;
      const showProgress = (fraction) => target.parentElement.style.setProperty("--progress", fraction);
      cutline.uploadFile(target.dataset.upload, file, file.name, root, showProgress);
      target.value = ""; // so that selecting the same file again fires a change event
    }
  };
}

// Create or update the view in `parentElement` from the JSON in `bytes`, and return its cleanup function.
export default function ({ parentElement, data: bytes }) {
  const data = JSON.parse(new TextDecoder().decode(bytes));
  let root = parentElement.querySelector(".cutline");
  if (!root) bindViewEvents((root = parentElement.appendChild(Object.assign(document.createElement("div"), { className: "cutline" }))));
  window.cutline?.acknowledgeEvents(data.last_event_id);
  const isAcknowledged = !window.cutline?.pendingEvents.length;

  const isNewHtml = root.html !== data.html;
  if (isNewHtml) {
    replaceContent(root, (root.html = data.html));
    root.slider = data.live && new Slider(root);
    for (const textarea of root.querySelectorAll("textarea")) textarea.value = window.cutline?.pastedText ?? "";
  }
  // A response to an earlier event must not overwrite the user's later input.
  if (root.slider && (isNewHtml || isAcknowledged)) root.slider.loadTables(data.live);
  if (data.fields && (isNewHtml || isAcknowledged)) fillFields(root, data.fields);
  return () => setTimeout(() => root.isConnected || discardCharts(root.querySelectorAll(".canvas")));
}
