// Where a page could say something untrue, lose what was typed, or be hard to read. `kind` chooses the checks.

import assert from "node:assert/strict";

import { given, go, press, signIn, withChromium } from "./chromium.js";

const { base, kind, archives } = given;
const main = (page) => page.locator("main").innerText();

async function read(page, path) {
  await page.goto(base + path);
  return main(page);
}

async function upload(page, file) {
  await page.goto(`${base}/publish`);
  await Promise.all([page.waitForEvent("load"), page.locator("[type=file]").setInputFiles(file)]);
  return main(page);
}

async function truth(page) {
  assert.match(await upload(page, archives.anothers), /updates the plugin lint .* by ada@example.com and given to 1 member/);
  assert.match(await upload(page, archives.recalled), /is recalled\. Uploading it again does not change that/);
  await upload(page, archives.prerelease);
  await press(page, "Publish");
  assert.match(await main(page), /on no channel, so nobody gets it/);

  const group = await read(page, "/admin/groups/crew");
  assert.match(group, /lint.*by the collection basics/s);
  assert.match(group, /gone@example.com deactivated/);
  assert.match(await read(page, "/admin/audit?action=workspace.update"), /public_sharing=false \(was true\)/);
  assert.match(await read(page, "/admin/audit?subject=member:new@example.com"), /member\.add/);
  assert.match(await read(page, "/admin/machines"), /new@example.com.*No longer connected/s);
  assert.match(await read(page, "/admin"), /Versions that wait for a review 1\s+notes 2\.0\.0/);

  await page.goto(`${base}/plugins/lint/versions`);
  await press(page, "Show the changes");
  assert.match(page.url(), /since=1\.0\.0&version=1\.1\.0-beta\.1/);
  const usage = await page.request.get(`${base}/plugins/notes/usage.csv?q=ada`);
  assert.deepEqual((await usage.text()).match(/\w+@example.com/g), ["ada@example.com"]);

  await page.goto(`${base}/account`);
  await press(page, /^Revoke/);
  assert.doesNotMatch(await main(page), /Nobody's plugins change/);
}

async function input(page) {
  await page.goto(`${base}/admin/groups/empty`);
  await page.getByLabel("Members to add").fill("Ada L <ada@example.com>\nNew <new@example.com>");
  await press(page, "Add");
  assert.match(await main(page), /Added 2 members/);
  await page.goto(`${base}/admin/members`);
  await page.getByLabel("Addresses").fill("cy@example.com, fay.example.com");
  await press(page, "Invite");
  assert.match(await main(page), /This is no address: "fay.example.com"/);
  assert.equal(await page.getByLabel("Addresses").inputValue(), "cy@example.com, fay.example.com");

  const leftOpen = await page.context().newPage();
  for (const each of [page, leftOpen]) await each.goto(`${base}/admin/settings`);
  await page.getByLabel("Let any member publish").check();
  await press(page, "Save");
  await leftOpen.getByLabel("Display name").fill("Acme Ltd");
  await press(leftOpen, "Save");
  assert.equal(await leftOpen.getByLabel("Display name").inputValue(), "Acme Ltd");
  assert.ok(await leftOpen.getByLabel("Let any member publish").isChecked());

  await page.goto(`${base}/admin/access`);
  await page.getByLabel("lint for everyone").check();
  await press(page, "Review the changes");
  await press(page, "Cancel");
  assert.ok(await page.getByLabel("lint for everyone").isChecked());
  await page.reload();
  assert.ok(!(await page.getByLabel("lint for everyone").isChecked()));

  await page.goto(`${base}/plugins/notes/versions/2.0.0/review`);
  await page.getByLabel("Reason").fill("Too bold");
  await page.getByLabel("Reason").press("Enter");
  await press(page, "Reject");
  await press(page, "Cancel");
  assert.equal(await page.getByLabel("Reason").inputValue(), "Too bold");

  await page.goto(`${base}/admin/members/${given.email}`);
  await page.getByLabel("Address").fill("root@example.com");
  await press(page, "Rename");
  assert.match(await main(page), /You are signed out/);
}

async function reading(page) {
  await page.goto(`${base}/plugins/notes`);
  const readme = page.locator(".prose");
  assert.equal(await readme.locator("blockquote.markdown-alert-warning").innerText(), "Mind the gap.");
  assert.equal(await readme.getByRole("link", { name: "https://example.com/a" }).count(), 1);
  for (const [name, target] of [["again", "Use"], ["named", "Here"], ["1", "The source."]]) {
    await readme.getByRole("link", { name, exact: true }).click();
    assert.ok((await page.locator(":target").innerText()).includes(target), name);
  }

  const diff = await read(page, "/plugins/notes/diff?since=1.0.0&version=1.1.0");
  assert.match(diff, /new\.txt.*moved from old\.txt/s);
  assert.match(diff, /ends\.txt.*line ends differ/s);
  for (const content of ["PK\x03\x04 cut", "No archive at all", "--a\r\nContent-Disposition: form-data", ""]) {
    await upload(page, { name: "a.zip", mimeType: "application/zip", buffer: Buffer.from(content) });
    assert.doesNotMatch(await page.getByRole("alert").innerText(), /EOCD|curl/);
  }
  assert.match(await read(page, "/admin/members?page=x"), /ada@example.com/);
  assert.match(await read(page, "/admin/machines?stale_days=x"), /cannot be read \(stale_days: .*Correct it/);

  await page.goto(`${base}/plugins/lint/share`);
  await page.getByLabel("Share with").fill("everyone");
  await press(page, "Share");
  await press(page, "Share");
  assert.ok((await page.goBack())?.ok() ?? true);
  await go(page, /^Admin/);

  // By keyboard alone, from the catalog to a plugin.
  await page.goto(base);
  const card = page.locator(".card a").first();
  for (let presses = 0; !(await card.evaluate((link) => link === document.activeElement)); presses++) {
    assert.ok(presses < 60, "Tab never reaches a plugin");
    await page.keyboard.press("Tab");
  }
  await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
  assert.match(page.url(), /\/plugins\//);

  await page.goto(base);
  await page.context().setOffline(true);
  await page.getByRole("searchbox").pressSequentially("no");
  await page.getByText("The server cannot be reached").waitFor();
}

await withChromium(async (open) => {
  const page = await open();
  await signIn(page, given);
  await { truth, input, reading }[kind](page);
  return {};
});
