// The service's health, the store's counts and settings, and sensor warnings.

import {
  createButton,
  createCard,
  createDescriptionList,
  createHeading,
  createHint,
  createNotice,
} from "./components.js";
import { formatBytes, formatIdentifier, formatNumber } from "./formatting.js";
import { GLOSSARY } from "./glossary.js";
import { Output } from "./output.js";

const ADVICE_BY_CHECK = {
  database: "The database does not respond. Check that Neo4j is running.",
  disk: "The disk is full. Free some space.",
  audit_log: "The audit log cannot be written. Check the store directory's space and permissions.",
  index: "The search index cannot be loaded. See the service's log.",
  erasure: "Deleted data could not be erased from disk. See the service's log.",
};

export function createStatusScreen({ api }) {
  // The sections load separately, so that the health is shown even if the store cannot be read.
  const sections = [loadHealth, loadSensorWarnings, loadInfo].map((load) => ({ load, output: new Output() }));
  function refreshSections() {
    for (const { load, output } of sections) output.load(() => load(api));
  }
  refreshSections();
  return [
    createHeading("Status", "The health of the service, the store and its sensors."),
    sections.map(({ output }) => output.element),
    createButton("Refresh", refreshSections),
  ];
}

async function loadHealth(api) {
  try {
    await api.get("health");
  } catch (error) {
    if (!error.body?.failed_checks) throw error;
    const advice = error.body.failed_checks.map((name) => ADVICE_BY_CHECK[name] ?? formatIdentifier(name));
    return createNotice("error", "The service is unhealthy", ...advice);
  }
  return createNotice("success", "The service is healthy");
}

async function loadInfo(api) {
  const info = await api.get("info");
  const counts = [
    ["Subjects", formatNumber(info.subjects)],
    ["Palms", formatNumber(info.palms)],
    ["Templates", formatNumber(info.templates)],
    ["On disk", formatBytes(info.disk_bytes)],
  ];
  const settings = [
    ["Directory", info.folder],
    ["Database", info.database],
    ["Extractor", info.extractor],
    ["Search index", `${info.index}, with the ${info.basis} basis`],
    ["Score calibration", info.calibration],
    ["Schema version", info.schema],
    ["Recorded comparisons", formatNumber(info.comparisons)],
  ];
  return [
    info.pending_erasure &&
      createNotice("warning", "Erasure pending", "Deleted data matches no search, but is still on disk."),
    createDescriptionList(counts, "statistics"),
    createCard("Store", createDescriptionList(settings)),
  ];
}

async function loadSensorWarnings(api) {
  const patterns = await api.get("sensor-patterns");
  const warnings = patterns.map(({ kind, message }) => createNotice("warning", `Sensor ${kind}`, message));
  return createCard(
    "Sensors",
    warnings.length ? warnings : "No sensor pattern was found in a sample of the palms.",
    createHint(`Sensor pattern: ${GLOSSARY["Sensor pattern"]}`),
  );
}
