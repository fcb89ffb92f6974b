// The interactive panel as a custom element. Its shadow DOM isolates its styles from those of the host page.

// Register the custom element `tag` with the stylesheet `css`, unless it is already registered.
function definePanel(tag, css) {
  if (customElements.get(tag)) return;
  class Panel extends HTMLElement {
    connectedCallback() {
      if (this.shadowRoot) return;
      const { html, live: tables } = JSON.parse(this.dataset.panel);
      const createElement = (tagName, properties) => Object.assign(document.createElement(tagName), properties);
      const root = createElement("div", { className: "cutline", innerHTML: html });
      root.prepend(createElement("p", { className: "note", textContent: this.dataset.about }));
      this.attachShadow({ mode: "open" }).append(createElement("style", { textContent: css }), root);
      if (!tables) return;
      const slider = new Slider(root);
      slider.loadTables(tables);
      root.sendEvent = (_, text) => slider.drawNearestStop(text);
      root.onclick = ({ target }) => target.dataset.action === "move" && slider.moveToThreshold(target.dataset.value);
    }
  }
  customElements.define(tag, Panel);
}
