import { readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import { expect, type Server, test } from "./fixtures";

const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
const previewed = (page: Page) => page.getByRole("table", { name: "Preview" }).getByRole("cell");

async function choose(page: Page, name: string, content: string): Promise<void> {
  await page.getByLabel("Choose files").setInputFiles({ name, mimeType: "text/plain", buffer: Buffer.from(content) });
}

async function load(page: Page, rows: string): Promise<void> {
  await button(page, `Load ${rows}`).click();
  await expect(page.getByText("Succeeded", { exact: true })).toBeVisible();
}

async function uploadsOf(server: Server): Promise<string[]> {
  return readdir(join(server.input, "../data/deep-storage/uploads")).catch(() => []);
}

test.beforeEach(({ page, demo }) => page.goto(demo.at("/ingestion/load")));

test("an empty server leads to the loader", async ({ page, empty }) => {
  await page.goto(empty.url);
  await expect(page.getByText("There is no data yet")).toBeVisible();
  await page.getByRole("link", { name: "Load data" }).click();
  await expect(page.getByText("Choose files, or drop them here")).toBeVisible();
});

test("a file is loaded, queried and charted", async ({ page }) => {
  const rides = [
    '{"time": "2024-03-01T08:00:00Z", "city": "Oslo", "id": 9007199254740993, "km": 2.5}',
    '{"time": "2024-03-02T09:30:00Z", "city": "<b>Lima</b>", "id": 2, "km": 4}',
    '{"time": "2024-03-02T10:00:00Z", "city": "Oslo", "id": 3, "km": 3}',
  ];
  await choose(page, "City Rides.json", rides.join("\n"));
  await expect(page.getByLabel("Datasource")).toHaveValue("city_rides");
  await expect(previewed(page)).toContainText(["2024-03-01 08:00:00.000", "Oslo", "9007199254740993", "<b>Lima</b>"]);
  await expect(page.getByLabel("Type of id").getByRole("option")).toHaveText(["BIGINT", "VARCHAR"]);
  await load(page, "3 rows");
  await expect(page.getByRole("group", { name: "Rows stored" })).toContainText("3");

  await page.getByRole("link", { name: "Query the data" }).click();
  await button(page, "Run").click();
  await expect(page.getByRole("cell", { name: "9007199254740993" })).toBeVisible();
  await page
    .getByRole("textbox", { name: "Query" })
    .fill("SELECT city, SUM(km) AS km FROM city_rides GROUP BY 1 ORDER BY 2 DESC");
  await button(page, "Run").click();
  await expect(page.getByRole("cell")).toHaveText(["Oslo", "5.5", "<b>Lima</b>", "4"]);
  await page.getByRole("tab", { name: "Chart" }).click();
  await expect(page.getByRole("region", { name: "Outcome" }).getByRole("listitem")).toHaveText([
    "Oslo5.5",
    "<b>Lima</b>4",
  ]);
});

test("quotes between tabs that can be read in two ways are settled by a choice", async ({ page }) => {
  await choose(page, "stray.tsv", 'time\tname\n2024-01-01\t"open\n2024-01-02\tdisk 5"\n');
  await expect(page.getByText(/a quote may open a value of several lines.*choose with “Quoting”/)).toBeVisible();
  await button(page, "Quoting off").click();
  await expect(page.getByLabel("Quoting")).toHaveValue("off");
  await expect(previewed(page)).toHaveText(["2024-01-01 00:00:00.000", '"open', "2024-01-02 00:00:00.000", 'disk 5"']);
});

test("a spreadsheet's export loads as it does by the command, once its dates are settled", async ({ page, demo }) => {
  const content =
    "\ufeffUmsatz im Mai\r\n\r\nDatum;Filiale;Betrag;Stück;Offen;Notiz\r\n" +
    "01.05.2024;007;1.234,50;2;TRUE;x\r\n;;;;;\r\n02.05.2024;Köln;−0,25;3;False;y\r\n";
  const slashed = content.replaceAll(".05.", "/05/");
  await choose(page, "messy.csv", slashed);
  await expect(page.getByText(/can be read in two ways.*choose with “Time format”/)).toBeVisible();
  await expect(button(page, "Load")).toBeDisabled();
  await button(page, "Read as d/M/yy").click();
  await expect(page.getByRole("list", { name: "Findings" })).toContainText(
    "2 lines skipped above the header, decimal commas",
  );
  await page.getByLabel("Type of Stück").selectOption("VARCHAR");
  await expect(page.getByLabel("Type of Offen").getByRole("option")).toHaveText(["true or false", "VARCHAR"]);
  await page.getByLabel("Keep Notiz").uncheck();
  await expect(previewed(page)).toHaveText([
    ...["2024-05-01 00:00:00.000", "007", "1234.5", "2", "true"],
    ...["2024-05-02 00:00:00.000", "Köln", "-0.25", "3", "false"],
  ]);
  await load(page, "2 rows");

  await demo.ovate(["load", "-", "--datasource", "messy_too", "--text", "Stück", "--exclude", "Notiz"], content);
  const rows = await demo.sql("SELECT * FROM messy");
  expect(rows[0]).toEqual({
    __time: "2024-05-01T00:00:00.000Z",
    Filiale: "007",
    Betrag: 1234.5,
    Stück: "2",
    Offen: "true",
  });
  expect(rows).toEqual(await demo.sql("SELECT * FROM messy_too"));
});

test("a load appends, and replaces only after saying what it removes", async ({ page, demo }) => {
  await demo.ovate(["load", "-", "--datasource", "stock"], "day,n\n2020-01-01,1\n2020-06-01,2\n");
  const total = async () => (await demo.sql<{ n: number }>("SELECT SUM(n) AS n FROM stock"))[0]?.n;
  await writeFile(join(demo.input, "stock.csv"), "Day,N\n2024-01-01,10\n");
  await page.getByText("Path or URL").click();
  await page.getByLabel("Location").fill(join(demo.input, "stock.csv"));
  await page.keyboard.press("Enter");
  await expect(page.getByText('Column "N" goes into "n".')).toBeVisible();
  await load(page, "1 row");
  expect(await total()).toBe(13);

  await page.goto(demo.at("/ingestion/load"));
  await choose(page, "stock.csv", "day,n\n2025-01-01,100\n");
  await page.getByLabel("If it exists").selectOption("Replace all its rows");
  await button(page, "Load 1 row").click();
  await expect(page.getByRole("dialog")).toContainText("The 3 rows in stock, from 2020-01-01 00:00:00 to 2024-01-01");
  await expect(button(page, "Replace")).toBeDisabled();
  await page.getByLabel("Type stock to confirm").fill("stock");
  await button(page, "Replace").click();
  await expect(page.getByText("Succeeded", { exact: true })).toBeVisible();
  expect(await total()).toBe(100);
});

test("one more file keeps what was set, and a type that no longer fits can be taken back", async ({ page, demo }) => {
  await choose(page, "first.csv", "day,n,note\n2024-01-01,1,x\n");
  await page.getByLabel("Datasource").fill("both_files");
  await page.getByLabel("Type of n", { exact: true }).selectOption("DOUBLE");
  await page.getByLabel("Keep note").uncheck();
  await choose(page, "second.csv", "day,n,note\n2024-01-02,9007199254740993,y\n");
  await expect(page.getByText('column "n" cannot be "DOUBLE"')).toBeVisible();
  await page.getByLabel("Type of n", { exact: true }).selectOption("Automatic");
  await load(page, "2 rows");
  expect(await demo.sql("SELECT * FROM both_files")).toEqual([
    { __time: "2024-01-01T00:00:00.000Z", n: 1 },
    { __time: "2024-01-02T00:00:00.000Z", n: 9007199254740993n },
  ]);
});

test("a bad row is named, and uploads are released on removal, on leaving and on closing", async ({ page, demo }) => {
  const leavings = [
    () => button(page, "Remove totals.csv").click(),
    () => page.getByRole("link", { name: "Overview" }).click(),
    () => page.reload(),
  ];
  for (const leave of leavings) {
    await page.goto(demo.at("/ingestion/load"));
    await choose(page, "totals.csv", "day,n\n2024-01-01,1\nTotal,1\n");
    await expect(page.getByRole("alert")).toContainText('totals.csv, line 3, column "day": "Total" is not a time');
    expect(await uploadsOf(demo)).not.toEqual([]);
    await leave();
    await expect.poll(() => uploadsOf(demo)).toEqual([]);
  }
});
