// Forward Python's handshake nonce or state in `data` to the Tab. Mounted last, so that it gets the run's final state.
export default function ({ data }) {
  const forwardData = () => (data.nonce ? cutline.sendHandshake(data.nonce) : cutline.syncState(data));
  window.cutline ? forwardData() : addEventListener("cutline", forwardData, { once: true });
}
