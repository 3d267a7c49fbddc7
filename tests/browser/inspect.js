// Runs in a page that holds one report in an iframe, and writes what is wrong with it into the page.
function inspect(report) {
  const faults = [];
  const page = report.document;
  const overlap = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 3 && b.top < a.bottom - 3;

  const answer = page.querySelector(".answer");
  if (!answer || answer.getBoundingClientRect().top > 300) faults.push("it does not open with its answer");
  if (page.querySelector("img, script, link, iframe")) faults.push("text became markup");
  if (report.performance.getEntriesByType("resource").length) faults.push("it loads another file");
  if (page.documentElement.scrollWidth > report.innerWidth) faults.push("it is wider than the window");

  const figures = [...page.querySelectorAll("figure")];
  if (!figures.length && !page.querySelector(".matrix")) faults.push("it has no chart or matrix");
  for (const figure of figures) {
    const name = figure.querySelector("figcaption").textContent;
    const svg = figure.querySelector("svg");
    const frame = svg.getBoundingClientRect();
    const data = [...svg.querySelectorAll(".line, .dot, path[fill]")];
    if (!data.some((shape) => shape.getTotalLength() > 0)) faults.push(`${name}: nothing is drawn`);
    if (data.some((shape) => shape.matches(".line") && report.getComputedStyle(shape).stroke === "none")) {
      faults.push(`${name}: a line has no colour`);
    }
    const labels = [...svg.querySelectorAll("text")].map((text) => [text.textContent, text.getBoundingClientRect()]);
    labels.forEach(([text, box], index) => {
      const outside = Math.max(frame.left - box.left, box.right - frame.right, frame.top - box.top, box.bottom - frame.bottom);
      if (outside > 2) faults.push(`${name}: "${text}" is cut off`);
      const other = labels.slice(index + 1).find(([, otherBox]) => overlap(box, otherBox));
      if (other) faults.push(`${name}: "${text}" runs into "${other[0]}"`);
    });
  }
  return faults;
}

window.addEventListener("load", () => {
  const faults = [...document.querySelectorAll("iframe")].flatMap((frame) =>
    inspect(frame.contentWindow).map((fault) => `at ${frame.width} px, ${fault}`),
  );
  document.body.textContent = `FAULTS${JSON.stringify(faults)}END`;
});
