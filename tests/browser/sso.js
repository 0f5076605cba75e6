// Opens a page, signs in through the provider on the way, and presses the page's button if one is named.
import { given, go, press, withChromium } from "./chromium.js";

await withChromium(async (open) => {
  const page = await open({});
  await page.goto(given.url);
  await go(page, "Continue with single sign-on");
  await page.getByLabel("Account").fill(given.account);
  await press(page, "Continue");
  if (given.button) await press(page, given.button);
  return { text: await page.locator("body").innerText() };
});
