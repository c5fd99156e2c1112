// The widget's words come from the bot's catalogues. The server puts the shipped ones into CATALOGUES.
function localeOf(tag) {
  if (!/^zh\b/i.test(tag)) return tag.split(/[-_]/)[0].toLowerCase();
  return /Hant|(?<!Hans)-(TW|HK|MO)/i.test(tag) ? "zh-Hant" : "zh-Hans";
}

// Fetch the words of a language that is not shipped, which the server may have to translate. Resolves to null if it can't.
async function wordsFor(server, locale) {
  if (!Object.hasOwn(CATALOGUES, locale)) {
    const response = await fetch(`${server}v1/catalogues/${encodeURIComponent(locale)}`).catch(() => null);
    if (!response?.ok) return null;
    CATALOGUES[locale] = await response.json();
  }
  return CATALOGUES[locale];
}

function filled(template, values) {
  return template.replace(/\{(\w+)\}/g, (_, name) => values[name]);
}
