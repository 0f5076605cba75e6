// Looks at every kind of page, wide and narrow, light and dark: for what axe-core finds, for overflow,
// and for markup that a user's text has become. With `screenshots`, it saves a picture of each there.

import axe from "axe-core";

import { given, press, signIn, withChromium } from "./chromium.js";

const { base, paths, anonymousPaths, plugin, archive, text, screenshots } = given;
const SCREENS = {
  wide: { width: 1280, height: 800 },
  // The least that has the wide layout.
  middling: { width: 930, height: 800 },
  narrow: { width: 360, height: 740 },
};
const LOOKS = [
  ["wide", "light"],
  ["narrow", "dark"],
  ...(screenshots ? [["wide", "dark"], ["narrow", "light"]] : []),
];
const faults = [];
const shown = new Set();

async function examine(page, name) {
  const fault = (what) => faults.push(`${name}: ${what}`);
  await page.evaluate(() => document.querySelectorAll("details:not([name])").forEach((folded) => (folded.dataset.was = folded.open)));
  for (const [width, colorScheme] of screenshots ? LOOKS : []) {
    await look(page, width, colorScheme);
    await page.screenshot({ path: `${screenshots}/${name.replaceAll(/\W+/g, "-").slice(0, 90) || "catalog"}.${width}.${colorScheme}.png`, fullPage: true });
  }
  await page.evaluate(() => document.querySelectorAll("[data-was]").forEach((folded) => (folded.open = true)));
  await page.evaluate(axe.source);
  for (const [width, colorScheme] of LOOKS.slice(0, 2)) {
    await look(page, width, colorScheme);
    const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"] }));
    for (const { id, nodes } of violations) {
      fault(`${id}, ${width} and ${colorScheme}, at ${nodes[0].html.slice(0, 200)}`);
    }
  }
  for (const [screen, { width }] of Object.entries(SCREENS)) {
    await look(page, screen, "light");
    if (await page.evaluate(() => document.documentElement.scrollWidth > innerWidth)) fault(`it overflows at ${width} px`);
    // Only the matrix is meant to scroll. Elsewhere, a button or the end of a line would be out of sight.
    const isCut = (tables) => tables.some((table) => table.scrollWidth > table.clientWidth);
    if (await page.locator(".table:not(:has(.matrix))").evaluateAll(isCut)) fault(`a table is cut off at ${width} px`);
  }
  if ((await page.locator(".callout").allInnerTexts()).some((words) => /`.+`/.test(words))) fault("a message shows its backticks");
  const injected = "body script, [onerror], [onfocus], [onload], [href^='javascript:' i], iframe";
  if (await page.evaluate((selector) => window.injected ?? document.querySelector(selector), injected)) fault("text became markup");
  if ((await page.locator("main").textContent()).includes(text)) shown.add(name);
}

async function look(page, width, colorScheme) {
  await page.setViewportSize(SCREENS[width]);
  await page.emulateMedia({ colorScheme });
}

async function visit(page, path, name = path, isRefused = false) {
  const answer = await page.goto(base + path);
  if (answer.ok() === isRefused || page.url().includes("/sign-in") !== path.includes("/sign-in")) {
    faults.push(`${path} gave ${answer.status()} at ${page.url()}`);
  }
  await examine(page, name);
}

/** The pages that only a form leads to. */
async function sendForms(page) {
  const send = async (name, path, fields, button) => {
    await page.goto(base + path);
    for (const [field, value] of Object.entries(fields)) await page.locator(`[name=${field}]:visible`).fill(value);
    await press(page, button);
    await examine(page, name);
  };
  await send("paste", "/connect", { machine: text }, "Get the commands");
  await send("new token", "/account", { token_name: text }, "Make a token");
  await send("revocation", "/account", {}, /^Revoke/);
  await send("links", "/admin/members", { emails: "new@example.com, newer@example.com" }, "Invite");
  const invitation = await page.locator("h2 + .command pre").first().innerText();
  await send("refused form", "/admin/members", { emails: text }, "Invite");
  await send("taking back", `/plugins/${plugin}/share`, {}, /^Take back/);
  await send("viewing as", "/admin/members/new@example.com", {}, "View as");
  await press(page, "Stop viewing");

  const uploads = { "dry run": archive, "refused upload": { name: text, mimeType: "text/html", buffer: Buffer.from(text) } };
  for (const [name, file] of Object.entries(uploads)) {
    await page.goto(`${base}/publish`);
    await Promise.all([page.waitForEvent("load"), page.locator("[type=file]").setInputFiles(file)]);
    await examine(page, name);
  }
  return invitation;
}

/** An uploaded SVG or HTML file, opened by itself, with the policy in force. */
async function openRaw(page) {
  await signIn(page, given);
  for (const path of given.rawPaths) {
    if (!(await page.goto(base + path)).ok()) faults.push(`${path} is missing`);
    const [origin, hasRun] = await page.evaluate(() => [window.origin, window.injected]);
    if (origin !== "null" || hasRun) faults.push(`${path} ran, or has the site's origin`);
  }
}

await withChromium(async (open) => {
  // Without the policy, so that the escaping itself is what is tested.
  const [page, stranger] = [await open({ bypassCSP: true }), await open({ bypassCSP: true })];
  await signIn(page, given);
  for (const path of paths) await visit(page, path);
  for (const path of given.refusedPaths) await visit(page, path, path, true);
  const invitation = await sendForms(page);
  await visit(stranger, invitation.slice(base.length), "invitation");
  for (const path of anonymousPaths) await visit(stranger, path, `anonymous ${path}`);
  await openRaw(await open());
  return { faults, shown: [...shown] };
});
