// Sphinx's own weights, which a scorer must restate. It splits a query at hyphens, so that many ids
// would tie; the name that was typed is put first.
var Scorer = {
  score: ([, name, , , score]) => {
    const query = new URLSearchParams(location.search).get("q").trim().toLowerCase();
    return name === query ? score + 100 : score;
  },
  objNameMatch: 11,
  objPartialMatch: 6,
  objPrio: { 0: 15, 1: 5, 2: -5 },
  objPrioDefault: 0,
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,
};
