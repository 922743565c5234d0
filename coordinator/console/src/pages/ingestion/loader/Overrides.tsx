import type { ReactNode } from "react";
import { Select, TextField } from "../../../ui";
import { type Inferred, type Settings, skipLinesProblem, withTimeColumn } from "./settings";

const automatic = "Automatic";

const marks = [
  { value: "", label: automatic },
  { value: "point", label: "Point: 1,234.5" },
  { value: "comma", label: "Comma: 1.234,5" },
];
const quotings = [{ value: "", label: automatic }, "on", "off"];

interface OverridesProps {
  inferred: Inferred;
  isTopic: boolean;
  settings: Settings;
  onSettings: (settings: Settings) => void;
}

export function Overrides({ inferred: { table, fields }, isTopic, settings, onSettings }: OverridesProps): ReactNode {
  const bound = (name: "timeFormat" | "delimiter" | "quoting" | "skipLines" | "decimal") => ({
    value: settings[name],
    onChange: (value: string) => onSettings({ ...settings, [name]: value }),
  });
  const found = table && !settings.timeColumn ? `${automatic}: ${table.timeColumn}` : automatic;
  const names = new Set([...fields.map((field) => field.name), settings.timeColumn].filter(Boolean));
  return (
    <div className="loader-fields">
      <Select
        label="Time column"
        options={[{ value: "", label: found }, ...names]}
        value={settings.timeColumn}
        onChange={(name) => onSettings(withTimeColumn(settings, name))}
      />
      <TextField
        label="Time format"
        placeholder={table ? `${automatic}: ${table.timeFormat}` : automatic}
        hint="iso, posix, millis, or like dd/MM/yyyy HH:mm"
        {...bound("timeFormat")}
      />
      {!isTopic && (
        <>
          <TextField label="Delimiter" placeholder={automatic} hint="Such as ; or tab" {...bound("delimiter")} />
          <Select label="Quoting" options={quotings} {...bound("quoting")} />
          <TextField
            label="Lines above the header"
            inputMode="numeric"
            placeholder={automatic}
            error={skipLinesProblem(settings)}
            {...bound("skipLines")}
          />
          <Select label="Decimal mark" options={marks} {...bound("decimal")} />
        </>
      )}
    </div>
  );
}
