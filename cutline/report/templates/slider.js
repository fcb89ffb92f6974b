// The threshold slider. It displays a row of the table of stops that Python sends, and computes no metric.

// Return the number `text` without an exponent, which ARIA attributes do not allow.
const toDecimalString = (text) => (text.includes("e") ? Number(text).toLocaleString("en", { maximumFractionDigits: 20, useGrouping: false }) : text);

// Has a handle for each threshold: one, or two for a grey zone. A position is a fraction of the track's width.
class Slider {
  constructor(root) {
    const queryAll = (selector) => [...root.querySelectorAll(selector)];
    const fields = queryAll(".typed");
    this.root = root;
    this.textElements = queryAll("[data-live]");
    this.markers = queryAll("[data-x]");
    this.dotPlots = queryAll("[data-people]");
    this.markedValues = queryAll("[data-action=move]").map((mark) => mark.dataset.value);
    this.heatMapCells = queryAll("[data-square]");
    this.handles = queryAll("[role=slider]").map((track, index) => ({ track, field: fields[index] }));
    this.activeHandle = this.handles[0];
    for (const area of queryAll(".draggable")) this.bindPointerEvents(area);
    for (const handle of this.handles) {
      handle.track.onkeydown = (event) => this.handleKeyDown(handle, event);
      handle.track.onblur = () => this.commitTimer && this.commitThreshold();
      handle.field.oninput = () => (this.isTyping = true);
      handle.field.onchange = () => {
        this.isTyping = null;
        this.sendThreshold(handle, handle.field.value);
      };
      handle.field.onblur = () => (this.isTyping = null);
    }
  }

  get activeField() {
    return this.activeHandle.field;
  }

  // Load `tables`, one per handle. A moving handle keeps its position, and gets values for the other's new threshold.
  loadTables(tables) {
    if (this.isTyping || (this.isMoving && !this.activeHandle.isStale)) return;
    const activePosition = this.isMoving && this.activeHandle.columns.at_threshold[this.activeHandle.index];
    for (const [index, { columns, threshold, action }] of tables.entries()) {
      const handle = Object.assign(this.handles[index], { columns, action, isStale: false });
      handle.track.ariaValueMin = toDecimalString(columns.value[0]);
      handle.track.ariaValueMax = toDecimalString(columns.value.at(-1));
      if (!this.isMoving || handle !== this.activeHandle) this.drawStop(handle, columns.value.indexOf(threshold));
    }
    if (this.isMoving) this.drawStop(this.activeHandle, this.findNearestStop(this.activeHandle, activePosition));
  }

  // Move the nearest handle that has a stop at `threshold` to that stop.
  moveToThreshold(threshold) {
    const getDistance = (handle) => Math.abs(handle.columns.value.indexOf(threshold) - handle.index);
    const candidateHandles = this.handles.filter((handle) => handle.columns.value.includes(threshold));
    this.activeHandle = candidateHandles.sort((a, b) => getDistance(a) - getDistance(b))[0];
    this.drawStop(this.activeHandle, this.activeHandle.columns.value.indexOf(threshold));
  }

  // Draw the stop nearest to the typed `text`. Used when there is no server to compute the exact value.
  drawNearestStop(text) {
    const { threshold, value } = this.activeHandle.columns;
    const differences = value.map((stopValue, index) => (threshold[index] === text.trim() ? -1 : Math.abs(stopValue - parseFloat(text.replace(",", ".")))));
    const nearestIndex = differences.indexOf(Math.min(...differences.filter((difference) => !Number.isNaN(difference))));
    this.drawStop(this.activeHandle, nearestIndex < 0 ? this.activeHandle.index : nearestIndex);
  }

  // Move `handle` to the stop at `index`, and update the texts, markers, heat map and dot plots.
  drawStop(handle, index) {
    const { columns, field, track } = handle;
    handle.index = index;
    if (field.value !== columns.threshold[index]) field.value = columns.threshold[index]; // assigning clears the selection
    track.ariaValueNow = toDecimalString(columns.value[index]);
    if (handle.isStale) return; // its table was computed for the other handle's previous threshold
    track.ariaValueText = `${field.value}. ${columns.headline[index]}`;
    for (const element of this.textElements) {
      const text = columns[element.dataset.live]?.[index] ?? "";
      if (element.textContent !== text) element.textContent = element.dataset.text = text;
    }
    for (const { style, dataset, classList } of this.markers) {
      const x = columns[dataset.x][index];
      const y = dataset.y ? columns[dataset.y][index] : 0;
      classList.toggle("absent", x === null || y === null);
      style.setProperty("--x", x);
      style.setProperty("--y", y);
    }
    columns.cells?.[index].split("|").forEach((text, cellIndex) => {
      const heatMapCell = this.heatMapCells[cellIndex];
      const shade = columns.shades[index][cellIndex];
      if (heatMapCell.textContent !== text) heatMapCell.textContent = text;
      if (heatMapCell.dataset.shade !== shade) heatMapCell.dataset.shade = shade;
    });
    for (const dotPlot of this.dotPlots) {
      const cellNames = dotPlot.dataset.people.split(" ");
      [...dotPlot.children].forEach((dot, dotIndex) => (dot.className = `dot ${cellNames[columns.people[index][dotIndex]]}`));
    }
  }

  // Send `threshold` as the value of `handle`, and mark the other handle's table as stale.
  sendThreshold(handle, threshold) {
    for (const otherHandle of this.handles) otherHandle.isStale ||= otherHandle !== handle;
    this.root.sendEvent(handle.action, threshold);
  }

  // End the current drag or key sequence, and send the active handle's threshold.
  commitThreshold() {
    clearTimeout(this.commitTimer);
    this.commitTimer = this.isMoving = null;
    this.sendThreshold(this.activeHandle, this.activeHandle.columns.value[this.activeHandle.index]);
  }

  // Convert the viewport coordinate `clientX` to a position on the track.
  toPosition(clientX) {
    const { left, width } = this.activeHandle.track.getBoundingClientRect();
    return (clientX - left) / width;
  }

  // Return the index of the handle's stop that is nearest to `position`.
  findNearestStop({ columns: { at_threshold: positions } }, position) {
    const nextIndex = positions.findIndex((stopPosition) => stopPosition >= position);
    if (nextIndex < 0 || position >= 1) return positions.length - 1;
    return nextIndex && position - positions[nextIndex - 1] < positions[nextIndex] - position ? nextIndex - 1 : nextIndex;
  }

  // Return the index of the highest-priority stop of `handle` in the pixel at `clientX`, or else of the nearest stop.
  findStopAtPixel(handle, clientX) {
    const { left, width } = handle.track.getBoundingClientRect();
    const { priority, at_threshold: positions } = handle.columns;
    const pixel = Math.round(clientX);
    const nearestIndex = this.findNearestStop(handle, (pixel - left) / width);
    let bestIndex = nearestIndex;
    for (const step of [-1, 1]) {
      for (let index = nearestIndex + step; Math.round(left + positions[index] * width) === pixel; index += step) {
        if (priority[index] > priority[bestIndex]) bestIndex = index;
      }
    }
    return bestIndex;
  }

  // Return the handle nearest to `position`. If two coincide, return the one that can move towards `position`.
  findNearestHandle(position) {
    const getStopDistance = (handle, index) => Math.abs(handle.columns.at_threshold[index] - position);
    const getDistance = (handle) => getStopDistance(handle, handle.index) + getStopDistance(handle, this.findNearestStop(handle, position)) / 1000;
    return this.handles.reduce((nearestHandle, handle) => (getDistance(handle) < getDistance(nearestHandle) ? handle : nearestHandle));
  }

  // Make a drag in `area` move the nearest handle, and commit its threshold on release.
  bindPointerEvents(area) {
    const moveToPointer = (event) => this.drawStop(this.activeHandle, this.findStopAtPixel(this.activeHandle, event.clientX));
    area.onpointerdown = (event) => {
      if (event.button) return;
      event.preventDefault();
      if (this.commitTimer) this.commitThreshold();
      area.setPointerCapture(event.pointerId);
      this.activeHandle = this.findNearestHandle(this.toPosition(event.clientX));
      this.activeHandle.track.focus({ preventScroll: true, focusVisible: false });
      this.isMoving = true;
      moveToPointer(event);
    };
    area.onpointermove = (event) => area.hasPointerCapture(event.pointerId) && moveToPointer(event);
    area.onlostpointercapture = () => this.commitThreshold();
  }

  // Move `handle` for the key in `event`, skipping unmarked stops with the same predictions. The commit is debounced.
  handleKeyDown(handle, event) {
    const { cut: predictedPositives, value } = handle.columns;
    const stepsByKey = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1, PageUp: 25, PageDown: -25, End: 1e9, Home: -1e9 };
    const step = stepsByKey[event.key];
    if (!step) return;
    event.preventDefault();
    event.stopPropagation(); // otherwise a notebook selects its next cell
    let index = Math.max(0, Math.min(predictedPositives.length - 1, handle.index + step));
    const isSkipped = () => predictedPositives[index] === predictedPositives[handle.index] && !this.markedValues.includes(value[index]);
    while (isSkipped() && predictedPositives[index + Math.sign(step)] !== undefined) index += Math.sign(step);
    this.activeHandle = handle;
    this.drawStop(handle, index);
    this.isMoving = true;
    clearTimeout(this.commitTimer);
    this.commitTimer = setTimeout(() => this.commitThreshold(), 150);
  }
}
