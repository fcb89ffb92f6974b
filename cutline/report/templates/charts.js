// Draws the Plotly figures that Python serializes into data-spec attributes. Shared by the app and the report.

// Draw each new chart under `root`, redraw it when its width changes, and bind the download buttons.
function drawCharts(root) {
  for (const canvas of root.querySelectorAll(".canvas:not(.drawn)")) {
    canvas.classList.add("drawn");
    const { data, layout } = JSON.parse(canvas.dataset.spec);
    let drawnWidth = 0;
    const drawChart = () => {
      const { clientWidth: width, clientHeight: height } = canvas.parentElement ?? {};
      if (!width || width === drawnWidth) return;
      drawnWidth = width;
      // Subsample explicit ticks so that each has about 48 pixels.
      const { tickvals, ticktext } = layout.xaxis;
      const tickStep = Math.ceil((tickvals?.length * 48) / (width - layout.margin.l));
      const sampleTicks = (ticks) => ticks.filter((_, index) => index % tickStep === 0);
      const xaxis = tickvals ? { ...layout.xaxis, tickvals: sampleTicks(tickvals), ticktext: sampleTicks(ticktext) } : layout.xaxis;
      Plotly.react(canvas, data, { ...layout, xaxis, width, height }, { staticPlot: true });
    };
    // One chart per task keeps the page responsive while several are drawn.
    canvas.resizeObserver = new ResizeObserver(() => setTimeout(drawChart));
    canvas.resizeObserver.observe(canvas);
  }
  for (const button of root.querySelectorAll("[data-download]")) {
    button.onclick = () => downloadChart(button.closest("figure").querySelector(".canvas"), button.dataset.download);
  }
}

// PHYS_CHUNK is a PNG pHYs chunk, with its CRC, that declares 300 DPI. It is inserted after the IHDR chunk.
const DPI = 300;
const PHYS_CHUNK = [0, 0, 0, 9, 112, 72, 89, 115, 0, 0, 46, 35, 0, 0, 46, 35, 1, 120, 165, 63, 118];
const PHYS_CHUNK_OFFSET = 33;

// Download the chart in `canvas` with its export layout. `format` is "svg" or "png".
async function downloadChart(canvas, format) {
  const { data } = JSON.parse(canvas.dataset.spec);
  const layout = JSON.parse(canvas.dataset.alone);
  const { width, height } = layout;
  const image = await Plotly.toImage({ data, layout }, { format, width, height, scale: format === "png" ? DPI / 96 : 1, imageDataOnly: true });
  const bytes = format === "png" && Uint8Array.from(atob(image), (character) => character.charCodeAt(0));
  const blobParts = bytes ? [bytes.subarray(0, PHYS_CHUNK_OFFSET), new Uint8Array(PHYS_CHUNK), bytes.subarray(PHYS_CHUNK_OFFSET)] : [image];
  const href = URL.createObjectURL(new Blob(blobParts));
  Object.assign(document.createElement("a"), { href, download: `${canvas.ariaLabel.split(/[:,]/)[0]}.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
