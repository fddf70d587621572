// Porter's stemming algorithm, in the variant of SQLite, which stems the index.
const parseSuffixRules = (text) => text.split(" ").map((rule) => rule.split(">"));
const SUFFIX_STEPS = [
  [0, "ational>ate tional>tion enci>ence anci>ance izer>ize logi>log bli>ble alli>al entli>ent eli>e ousli>ous ization>ize ation>ate ator>ate alism>al iveness>ive fulness>ful ousness>ous aliti>al iviti>ive biliti>ble"],
  [0, "icate>ic ative> alize>al iciti>ic ical>ic ful> ness>"],
  [1, "al> ance> ence> er> ic> able> ible> ant> ement> ment> ent> sion>s tion>t ou> ism> ate> iti> ous> ive> ize>"],
].map(([measure, rules]) => [measure, parseSuffixRules(rules)]);

function stemWord(word) {
  if (!/^[a-z0-9]{3,64}$/.test(word)) return word;
  // Maps each letter to v or c. A y is a vowel after a consonant.
  const getShape = (text) =>
    [...text].reduce((shape, letter) => shape + ("aeiou".includes(letter) || (letter === "y" && shape.endsWith("c")) ? "v" : "c"), "");
  const getMeasure = (text) => getShape(text).split("vc").length - 1;
  const hasVowel = (text) => getShape(text).includes("v");
  const hasShortEnding = (text) => getShape(text).endsWith("cvc") && !/[wxy]$/.test(text);

  word = word.replace(/(?<=.ss|.i)es$|(?<!s)s$/, "");
  const base = word.replace(/(?<=.)(ed|ing)$/, "");
  if (/.eed$/.test(word)) {
    if (getMeasure(word.slice(0, -3)) > 0) word = word.slice(0, -1);
  } else if (base !== word && hasVowel(base)) {
    if (/.(at|bl|iz)$/.test(base)) word = `${base}e`;
    else if (/([^aeioulsz])\1$/.test(base)) word = base.slice(0, -1);
    else word = getMeasure(base) === 1 && hasShortEnding(base) ? `${base}e` : base;
  }
  if (word.endsWith("y") && hasVowel(word.slice(0, -1))) word = `${word.slice(0, -1)}i`;
  for (const [measure, rules] of SUFFIX_STEPS) {
    const [suffix, replacement] = rules.find(([suffix]) => word.length > suffix.length && word.endsWith(suffix)) ?? [];
    // In the last step, the s or t before "ion" is part of the stem.
    const stem = suffix && word.slice(0, -suffix.length);
    if (suffix && getMeasure(measure ? stem + replacement : stem) > measure) word = stem + replacement;
  }
  const stem = word.slice(0, -1);
  if (word.endsWith("e") && getMeasure(stem) > (hasShortEnding(stem) ? 1 : 0)) word = stem;
  return word.endsWith("ll") && getMeasure(word) > 1 ? word.slice(0, -1) : word;
}
