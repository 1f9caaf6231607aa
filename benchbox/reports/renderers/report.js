const collator = new Intl.Collator("en", { numeric: true });

function parseNumber(cell) {
  return parseFloat(cell.textContent.replace(/[,<]/g, ""));
}

// Cells without a number sort last in both directions.
function compareCells(first, second, sign) {
  if (!first.classList.contains("number")) {
    return sign * collator.compare(first.textContent, second.textContent);
  }
  const [x, y] = [first, second].map(parseNumber);
  return isNaN(x) - isNaN(y) || sign * (x - y) || 0;
}

// Rows are sorted within their block. A third click restores the original order.
for (const table of document.querySelectorAll("table")) {
  const blocks = [...table.tBodies].map((body) => ({ body, rows: [...body.rows] }));
  const headers = [...table.tHead.rows[0].cells];
  for (const [column, header] of headers.entries()) {
    const orders = ["ascending", "descending"];
    if (header.classList.contains("number")) orders.reverse();
    header.addEventListener("click", () => {
      const order = orders[orders.indexOf(header.ariaSort) + 1] ?? null;
      for (const other of headers) other.ariaSort = other === header ? order : null;
      const sign = order === "ascending" ? 1 : -1;
      const compareRows = (a, b) =>
        order ? compareCells(a.cells[column], b.cells[column], sign) : 0;
      for (const { body, rows } of blocks) {
        for (const row of rows.toSorted(compareRows)) body.append(row);
      }
      const sortsBlocks = column === 0 && table.classList.contains("blocks");
      const compareBlocks = (a, b) => (sortsBlocks ? compareRows(a.rows[0], b.rows[0]) : 0);
      for (const { body } of blocks.toSorted(compareBlocks)) table.append(body);
    });
  }
}

function openSection(hash) {
  document.getElementById(hash.slice(1))?.setAttribute("open", "");
}

for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", () => openSection(link.hash));
}
openSection(location.hash);
