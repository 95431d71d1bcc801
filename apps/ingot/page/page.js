// The heading, the table and the chosen step, and what ties the parts together.

let chosen = steps.reduce((slowest, step) => (step.ms > slowest.ms ? step : slowest), steps[0]);

function drawHeading() {
  const flop = 2 * sum(steps.map((step) => step.multiply_adds)),
        onHost = steps.filter((step) => step.falls_back).length;
  const layers = new Set(steps.flatMap((step) => step.name.split(' + ')));
  const figures = [
    ['layers → steps', `${layers.size} → ${steps.length}`],
    totalMs && ['time, a step at a time', timeText(totalMs)],
    flop && ['arithmetic', flopText(flop)],
    flop && totalMs && ['rate', `${flopText((1000 * flop) / totalMs)}/s`],
    ['arena', bytesText(report.arena_bytes)],
    onHost && ['steps on the host', `${onHost}`],
  ];
  document.title = `${report.model} · ingot inspect`;
  byId('model').append(report.model);
  byId('placement')
      .append(`${report.device_name} (${report.device}) · ${report.precision} · Ingot ${
          report.version}`);
  fill(
      byId('figures'), {},
      figures.filter(Boolean).map(
          ([name, value]) => html('div', {}, html('dt', {}, name), html('dd', {}, value))));
  byId('time-note')
      .append(
          totalMs ? 'medians, with each step run alone' :
                    'not measured, as sizes in this model depend on the data');
  const unshared = sum(arenaBlocks.map((block) => block.bytes));
  byId('memory-note')
      .append(
          unshared ?
              `each tensor’s place and life: ${bytesText(unshared)} of them share an arena of ${
                  bytesText(report.arena_bytes)}` :
              'no tensor needs the arena');
}

// A title, a step's cell, what to sort by, and whether it is a number.
const COLUMNS = [
  ['#', (step) => `${step.index}`, (step) => -step.index, true],
  ['Time', (step) => timeText(step.ms), (step) => step.ms, true],
  [
    'GFLOP/s', (step) => step.rate?.toFixed(step.rate < 10 ? 1 : 0) ?? '', (step) => step.rate, true
  ],
  ['Kind', (step) => [swatch(step.family), clipped(shortKindText(step), 190)], (step) => step.kind],
  [
    'Output', (step) => shapeText(step.shape),
    (step) => step.shape.reduce((count, size) => count * size, 1)
  ],
  ['Layers', (step) => step.name, (step) => step.name],
];

function drawTable() {
  const align = (isNumber) => ({class: isNumber ? 'number' : ''});
  const rows = steps.map(
      (step) => html(
          'tr', {...standsFor(step), title: summary(step)},
          COLUMNS.map(([, cell, , isNumber]) => html('td', align(isNumber), cell(step)))));
  const body = html('tbody');
  const headings = COLUMNS.map(
      ([title, , , isNumber]) => html('th', align(isNumber), html('button', {}, title)));
  const sortBy = (column) => {
    const key = COLUMNS[column][2];
    const compare = (a, b) =>
        (typeof key(a) === 'string' ? key(a).localeCompare(key(b)) : key(b) - key(a));
    fill(body, {}, [...steps].sort(compare).map((step) => rows[step.index]));
    headings.forEach((heading, i) => (heading.ariaSort = i === column ? 'other' : null));
  };
  headings.forEach((heading, column) => (heading.onclick = () => sortBy(column)));
  sortBy(totalMs ? 1 : 0);
  byId('steps').append(html('thead', {}, html('tr', {}, headings)), body);
}

function drawDetails(step) {
  const work = step.multiply_adds &&
      flopText(2 * step.multiply_adds) + (step.rate ? ` at ${flopText(step.rate * 1e9)}/s` : '');
  const {binding, bytes, offset} = blocks[step.writes.at(-1)] ?? {};
  const place = binding ? `, in ‘${binding}’` :
      typeof offset === 'number' ? `, in a block of ${bytesText(bytes)} in the arena` :
                                   '';
  const facts = [
    [
      'Time',
      [step.ms !== null && `${timeText(step.ms)}, ${shareText(step.ms)} of the total`, work]
          .filter(Boolean)
          .join('; ')
    ],
    ['Tactic', step.tactic + (step.falls_back ? ' (leaves the GPU for the host)' : '')],
    ['Output', `${step.type} ${shapeText(step.shape)}${place}`],
    ['Layers', step.name],
  ];
  byId('details').replaceChildren(
      html('h2', {}, swatch(step.family), `Step ${step.index}: ${kindText(step)}`),
      html(
          'dl', {},
          facts.filter(([, fact]) => fact)
              .flatMap(([name, fact]) => [html('dt', {}, name), html('dd', {}, fact)])));
}

const matches = (step) => `${step.name}\n${step.kind}\n${step.tactic}`.toLowerCase().includes(
    byId('search').value.toLowerCase());

function markSteps() {
  const found = steps.map(matches);
  for (const element of document.querySelectorAll('[data-step]')) {
    element.classList.toggle('chosen', Number(element.dataset.step) === chosen.index);
    element.classList.toggle('dimmed', !found[element.dataset.step]);
  }
  for (const edge of document.querySelectorAll('.edge'))
    edge.classList.toggle('chosen', edge.dataset.ends.split(' ').includes(`${chosen.index}`));
  byId('matches').value = byId('search').value ? `${found.filter(Boolean).length} found` : '';
}

/** Brings the step into view in the graph and the table, unless it was `clicked` there. */
function choose(step, clicked = null) {
  if (!step) return;
  chosen = step;
  markSteps();
  drawDetails(step);
  for (const [pane, selector] of [
           [byId('graph'), '.node.chosen'], [byId('table-pane'), 'tr.chosen']]) {
    if (pane.contains(clicked)) continue;
    const box = pane.querySelector(selector).getBoundingClientRect(),
          view = pane.getBoundingClientRect();
    const across = pane.id === 'graph' ? (box.left + box.right - view.left - view.right) / 2 : 0;
    pane.scrollBy(across, (box.top + box.bottom - view.top - view.bottom) / 2);
  }
}

function drawCharts() {
  drawTimes();
  drawMemory();
  markSteps();
}

function listen() {
  const next = (list) => list.find(matches);
  const after = () => next([...steps.slice(chosen.index + 1), ...steps]);
  addEventListener(
      'click', ({target}) => choose(steps[target.closest('[data-step]')?.dataset.step], target));
  addEventListener('keydown', (event) => {
    const isTyping = event.target === byId('search');
    if (event.key === (isTyping ? 'Enter' : 'ArrowRight'))
      choose(after());
    else if (!isTyping && event.key === 'ArrowLeft')
      choose(next(steps.slice(0, chosen.index).reverse()));
    else
      return;
    event.preventDefault();
  });
  byId('search').oninput = () => choose(next(steps) ?? chosen);
  addEventListener('resize', drawCharts);
}

drawHeading();
drawGraph();
if (chosen) {
  drawKinds();
  drawTable();
  drawCharts();
  drawDetails(chosen);
  listen();
}
