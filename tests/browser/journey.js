// From the first start's link to the paste that an invited member is shown.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { follow, given, go, press, signIn, withChromium } from "./chromium.js";

const { base, link, archive, withScript } = given;
const password = "four plain words together";
const main = (page) => page.locator("main").innerText();

async function choosePassword(page) {
  await page.getByLabel("Choose a password").fill(password);
  await press(page, "Save and sign in");
}

async function upload(page) {
  if (!withScript) {
    await page.locator("[type=file]").setInputFiles(archive);
    return press(page, "Check it");
  }
  const dataTransfer = await page.evaluateHandle((bytes) => {
    const dropped = new DataTransfer();
    dropped.items.add(new File([new Uint8Array(bytes)], "plugin.zip"));
    return dropped;
  }, [...readFileSync(archive)]);
  await Promise.all([page.waitForEvent("load"), page.dispatchEvent(".drop", "drop", { dataTransfer })]);
}

/** Returns the invitation's link. */
async function asAdmin(page) {
  await page.goto(link);
  await page.getByLabel("E-mail address").fill("root@example.com");
  await choosePassword(page);

  await go(page, "Invite people");
  await page.getByLabel("Addresses").fill("Ada <ada@example.com>, bo@example.com");
  await press(page, "Invite");
  const invitation = await page.locator("h2 + .command pre").first().innerText();

  await go(page, "People");
  await go(page, "Groups");
  await page.getByLabel("Name of a new group").fill("Tech writers");
  await press(page, "Create");
  await page.getByLabel("Members to add").fill("ada@example.com");
  await press(page, "Add");

  await go(page, "Publish");
  await upload(page);
  assert.match(await main(page), /Nothing is published yet/);
  await press(page, "Publish");

  await go(page, "Share");
  await page.getByLabel("Share with").fill("tech wr");
  if (withScript) await page.locator("#audiences option:only-child[value='group:Tech writers']").waitFor({ state: "attached" });
  await page.getByLabel("Share with").fill("tech writers");
  await press(page, "Share");
  assert.match(await main(page), /This affects 1 member.*ada@example.com/s);
  await press(page, "Share");
  assert.match(await main(page), /ada@example.com\s+1.0.0\s+group:Tech writers follows stable/);
  return invitation;
}

async function asMember(page, invitation) {
  await page.goto(invitation);
  await choosePassword(page);
  await press(page, "Sign out");
  await signIn(page, { base, email: "Ada@example.com", password });

  const search = page.getByRole("searchbox");
  await search.pressSequentially("handbok");
  if (!withScript) await search.press("Enter");
  await page.getByText("1 plugin for handbook").waitFor();
  await follow(page, page.locator(".card a"));
  await go(page, "Connect it");
  await press(page, "Get the commands");
  if (!withScript) return page.locator("#posix pre").innerText();
  await page.locator("#posix").getByRole("button", { name: "Copy" }).click();
  await page.getByText("Copied").waitFor();
  const copied = await page.evaluate(() => navigator.clipboard.readText());
  assert.equal(copied, await page.locator("#posix pre").innerText());
  return copied;
}

await withChromium(async (open) => {
  const options = { javaScriptEnabled: withScript, permissions: ["clipboard-read", "clipboard-write"] };
  const invitation = await asAdmin(await open(options));
  return { paste: await asMember(await open(options), invitation) };
});
