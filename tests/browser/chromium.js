// What the browser scripts share. `tests/e2e/browser.rs` runs each with JSON as its argument, and reads JSON back.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import { chromium } from "playwright-core";

export const given = JSON.parse(process.argv[2]);

function program() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const onPath = process.env.PATH.split(delimiter).flatMap((folder) => names.map((name) => join(folder, name)));
  const found = process.env.CHROMIUM ?? onPath.find(existsSync);
  if (!found) throw new Error("Chromium is missing. Put it on the PATH, or name it in CHROMIUM.");
  return found;
}

/** Prints what `drive` returns. It is given a function that opens a page with cookies of its own. */
export async function withChromium(drive) {
  const browser = await chromium.launch({ executablePath: program(), args: ["--disable-gpu", "--disable-quic"] });
  const complaints = [];
  const open = async (options) => {
    const page = await (await browser.newContext(options)).newPage();
    page.setDefaultTimeout(120_000);
    page.on("pageerror", (error) => complaints.push(`${page.url()}: ${error.message}`));
    page.on("console", (message) => {
      if (message.text().includes("Content Security Policy")) complaints.push(`${page.url()}: ${message.text()}`);
    });
    return page;
  };
  try {
    console.log(JSON.stringify({ ...(await drive(open)), complaints }));
  } finally {
    await browser.close();
  }
}

/** Clicks, and waits for the page that follows. */
export async function follow(page, target) {
  await Promise.all([page.waitForEvent("load"), target.first().click()]);
}

export const press = (page, name) => follow(page, page.getByRole("button", { name, exact: typeof name === "string" }));
export const go = (page, name) => follow(page, page.getByRole("link", { name, exact: true }));

export async function signIn(page, { base, email, password }) {
  await page.goto(`${base}/sign-in`);
  await page.getByLabel("E-mail address").fill(email);
  await page.getByLabel("Password").fill(password);
  await press(page, "Sign in");
}
