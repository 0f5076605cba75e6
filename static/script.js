// Conveniences only: every page works without this file.

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} [within]
 * @returns {T[]}
 */
function all(selector, type, within = document) {
  return [...within.querySelectorAll(selector)].flatMap((element) => (element instanceof type ? [element] : []));
}

/**
 * Fetches once typing pauses, and drops the answer to anything older.
 * @param {(html: string, url: string) => void} use
 * @param {(reason: string) => void} [fail]
 * @returns {(url: string) => void}
 */
function latestOnly(use, fail) {
  let pending = new AbortController();
  return async (url) => {
    pending.abort();
    const { signal } = (pending = new AbortController());
    await new Promise((resolve) => setTimeout(resolve, 120));
    try {
      const answer = await fetch(url, { signal, headers: { Accept: "text/html" }, redirect: "manual" });
      if (answer.ok) use(await answer.text(), url);
      else fail?.(answer.type === "opaqueredirect" ? "You are signed out." : `The server answered ${answer.status}.`);
    } catch {
      if (!signal.aborted) fail?.("The server cannot be reached.");
    }
  };
}

/** @param {HTMLFormElement} form */
function searchWhileTyping(form) {
  const trouble = Object.assign(document.createElement("p"), { className: "callout bad", role: "alert" });
  const fail = (/** @type {string} */ reason) => {
    trouble.textContent = `${reason} These results are out of date; press Enter to search again.`;
    document.getElementById("results")?.before(trouble);
  };
  const search = latestOnly((html, url) => {
    const page = new DOMParser().parseFromString(html, "text/html");
    // The catalog answers a visitor too, with the public plugins alone.
    if (document.querySelector("form.me") && !page.querySelector("form.me")) return fail("You are signed out.");
    trouble.remove();
    for (const part of all("[data-result]", Element)) {
      const fresh = page.getElementById(part.id);
      if (!fresh) continue;
      const chosen = part instanceof HTMLSelectElement ? part.value : "";
      part.replaceChildren(...fresh.childNodes);
      if (part instanceof HTMLSelectElement) part.value = chosen;
    }
    history.replaceState(null, "", url);
  }, fail);
  form.addEventListener("input", () => {
    const url = new URL(location.pathname, location.href);
    for (const [name, value] of new FormData(form)) {
      if (value) url.searchParams.append(name, String(value));
    }
    search(url.href);
  });
}

/** @param {HTMLInputElement} field */
function suggestWhileTyping(field) {
  const suggest = latestOnly((html) => {
    if (field.list) field.list.innerHTML = html;
  });
  field.addEventListener("input", () => suggest(`${field.dataset.suggest}&q=${encodeURIComponent(field.value)}`));
}

/** @param {HTMLPreElement} text */
function offerToCopy(text) {
  const button = Object.assign(document.createElement("button"), { type: "button", className: "small", textContent: "Copy" });
  button.setAttribute("aria-live", "polite");
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(text.textContent ?? "");
      button.textContent = "Copied";
    } catch {
      // A page that came over plain HTTP has no clipboard.
      getSelection()?.selectAllChildren(text);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
  text.after(button);
}

/** @param {HTMLInputElement} field */
function uploadAtOnce(field) {
  const zone = field.parentElement;
  const send = () => {
    const isTooLarge = (field.files?.[0]?.size ?? 0) > Number(field.dataset.limit);
    field.setCustomValidity(isTooLarge ? "This archive is too large. Leave out build output and dependencies." : "");
    zone?.classList.toggle("busy", field.checkValidity());
    field.form?.requestSubmit();
  };
  field.addEventListener("change", send);
  zone?.addEventListener("dragover", (event) => {
    event.preventDefault();
    zone.classList.add("ready");
  });
  zone?.addEventListener("dragleave", () => zone.classList.remove("ready"));
  zone?.addEventListener("drop", (event) => {
    event.preventDefault();
    zone.classList.remove("ready");
    field.files = event.dataTransfer?.files ?? null;
    send();
  });
}

/** @param {HTMLFormElement} form */
function countChanges(form) {
  form.addEventListener("change", () => {
    const boxes = all("[type=checkbox]", HTMLInputElement, form);
    const changed = boxes.filter((box) => box.classList.toggle("changed", box.checked !== box.defaultChecked));
    for (const output of all("output", HTMLOutputElement, form)) {
      output.value = changed.length ? `${changed.length} not saved yet` : "";
    }
  });
  addEventListener("beforeunload", (event) => {
    if (form.querySelector(".changed") && !form.dataset.sent) event.preventDefault();
  });
}

/**
 * A double click must not send a form twice: a link works once, and the second answer is the one shown.
 * @param {HTMLFormElement} form
 */
function sendOnce(form) {
  form.addEventListener("submit", (event) => {
    if (form.dataset.sent) return event.preventDefault();
    form.dataset.sent = "true";
    setTimeout(() => delete form.dataset.sent, 4000);
  });
}

// A page that shows a secret or asks a question came from a form, which a reload or Back would send again.
all("[data-on-reload]", HTMLAnchorElement).forEach((link) => history.replaceState(null, "", link.href));
all("[method=post]", HTMLFormElement).forEach(sendOnce);
all("[data-without-script]", HTMLElement).forEach((element) => (element.hidden = true));
all("[data-live]", HTMLFormElement).forEach(searchWhileTyping);
all("[data-suggest]", HTMLInputElement).forEach(suggestWhileTyping);
all(".command pre", HTMLPreElement).forEach(offerToCopy);
all(".drop input", HTMLInputElement).forEach(uploadAtOnce);
all("[data-count-changes]", HTMLFormElement).forEach(countChanges);
