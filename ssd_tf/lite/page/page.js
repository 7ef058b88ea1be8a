"use strict";

const element = (id) => document.getElementById(id);
const picture = element("picture");
let streaming = false;
picture.onerror = () => { streaming = false; };

// A hidden tab lets go of the stream, so that the device stops drawing and encoding for it.
function setStreaming(wanted) {
  if (wanted === streaming) return;
  streaming = wanted;
  const query = new URLSearchParams(location.search);
  query.set("opened", Date.now()); // Browsers do not fetch an image's unchanged address again.
  picture.src = wanted ? `stream.mjpg?${query}` : "data:,";
}

// Names come from model files, so they only ever go into textContent.
function show(state, { fps = 0, counts = {} } = {}) {
  document.body.classList.toggle("live", state === "Live");
  if (element("state").textContent !== state) element("state").textContent = state;
  element("fps").textContent = fps.toFixed(1);
  const table = element("counts");
  table.replaceChildren();
  for (const cells of Object.entries(counts)) {
    const row = table.insertRow();
    for (const text of cells) row.insertCell().textContent = text;
  }
}

async function refresh() {
  try {
    const response = await fetch(`status.json${location.search}`, { signal: AbortSignal.timeout(5000) });
    if (response.status === 403) {
      show("The token has changed. Open the address that the runner printed.");
    } else {
      const status = await response.json();
      element("source").textContent = status.source;
      show(status.receiving ? "Live" : "Waiting for the camera…", status);
    }
    setStreaming(response.ok && !document.hidden);
  } catch {
    show("The runner does not answer. Trying again…");
    streaming = false;
  }
  setTimeout(refresh, 500);
}

refresh();
