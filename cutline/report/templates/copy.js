// Copies a table or paragraph that Python rendered to the clipboard. Shared by the app and the report.

// Make each button under `root` copy its data-copy text, and its <template> as HTML if it has one.
function bindCopyButtons(root) {
  for (const button of root.querySelectorAll("[data-copy]")) {
    const setClipboardData = (event) => {
      event.preventDefault();
      event.clipboardData.setData("text/plain", button.dataset.copy);
      const table = button.querySelector("template");
      if (table) event.clipboardData.setData("text/html", `<meta charset="utf-8">${table.innerHTML}`);
    };
    // Unlike navigator.clipboard, execCommand also works without HTTPS.
    button.onclick = () => {
      document.addEventListener("copy", setClipboardData);
      button.firstChild.data = document.execCommand("copy") ? "Copied" : "Not copied";
      document.removeEventListener("copy", setClipboardData);
      setTimeout(() => (button.firstChild.data = "Copy"), 1500);
    };
  }
}
