import type { JsonObject, Numeric } from "../../../api";

/** What the user has overruled. Empty text leaves the choice to the server. */
export interface Settings {
  timeColumn: string;
  timeFormat: string;
  delimiter: string;
  quoting: string;
  skipLines: string;
  decimal: string;
  exclude: string[];
  /** SQL types by column. */
  types: ReadonlyMap<string, string>;
}

export const noSettings: Settings = {
  timeColumn: "",
  timeFormat: "",
  delimiter: "",
  quoting: "",
  skipLines: "",
  decimal: "",
  exclude: [],
  types: new Map(),
};

export interface Choice {
  option: "timeColumn" | "timeFormat" | "quoting" | "decimal" | "text";
  value: string;
}

export interface Table {
  rows: Numeric;
  timeColumn: string;
  timeFormat: string;
  firstTime: string;
  lastTime: string;
  columns: { name: string; type: string; types: string[]; lowered: boolean }[];
}

/** The reply of /ovate/v1/infer. */
export interface Inferred {
  findings: string[];
  fields: { name: string; values: string[] }[];
  refusal?: string;
  choices?: Choice[];
  table?: Table;
  spec?: JsonObject;
}

const textType = "VARCHAR";

export function skipLinesProblem({ skipLines }: Settings): string | undefined {
  return /^\d{0,4}$/.test(skipLines) ? undefined : "Give a whole number below 10,000.";
}

export function requestOf({ types, skipLines, delimiter, ...rest }: Settings): JsonObject {
  return {
    ...rest,
    delimiter: delimiter === "tab" || delimiter === "\\t" ? "\t" : delimiter,
    skipLines: skipLines ? Number(skipLines) : null,
    text: [...types].filter(([, type]) => type === textType).map(([name]) => name),
    types: Object.fromEntries([...types].filter(([, type]) => type !== textType)),
  };
}

/** An empty type leaves the choice to the server again. */
export function withType(settings: Settings, column: string, type: string): Settings {
  if (!type) return { ...settings, types: untyped(settings, column) };
  return { ...settings, types: new Map(settings.types).set(column, type) };
}

/** A column may be stored under its name in another letter case. */
function untyped({ types }: Settings, field: string): Settings["types"] {
  return types.has(field)
    ? new Map([...types].filter(([name]) => name !== field))
    : new Map([...types].filter(([name]) => name.toLowerCase() !== field.toLowerCase()));
}

export function withTimeColumn(settings: Settings, timeColumn: string): Settings {
  return { ...settings, timeColumn, timeFormat: "", types: untyped(settings, timeColumn) };
}

export function withIncluded(settings: Settings, field: string, included: boolean): Settings {
  const others = settings.exclude.filter((name) => name !== field);
  if (included) return { ...settings, exclude: others };
  return { ...settings, exclude: [...others, field], types: untyped(settings, field) };
}

export function withChoice(settings: Settings, { option, value }: Choice): Settings {
  if (option === "text") return withType(settings, value, textType);
  return option === "timeColumn" ? withTimeColumn(settings, value) : { ...settings, [option]: value };
}

export function labelOf({ option, value }: Choice): string {
  const labels = {
    timeColumn: `Take the time from ${value}`,
    timeFormat: `Read as ${value}`,
    quoting: `Quoting ${value}`,
    decimal: `Decimal ${value}`,
    text: `Keep ${value} as text`,
  };
  return labels[option];
}

const controls: Record<string, string> = {
  "--time-column": "“Time column”",
  "--time-format": "“Time format”",
  "--delimiter": "“Delimiter”",
  "--quoting": "“Quoting”",
  "--skip-lines": "“Lines above the header”",
  "--decimal": "“Decimal mark”",
  "--text": "the type VARCHAR",
  "--exclude": "its “Keep” box",
};

/** The server's messages name the command's flags. This names the page's controls, and leaves quoted data alone. */
export function reword(message: string): string {
  return message.replace(/"(?:[^"\\]|\\.)*"|--text (?=")|--[a-z-]+/g, (found) =>
    found === "--text " ? "the type VARCHAR for " : (controls[found] ?? found),
  );
}
