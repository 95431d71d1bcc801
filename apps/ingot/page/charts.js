// Time and memory. Both charts have the steps, in order, along the same axis.

const MARGIN = {
  left: 62,
  right: 12,
  top: 12,
  bottom: 18
};

/** Up to five round values from 0 to `most`. */
function ticks(most, base = 10) {
  const unit = base ** Math.floor(Math.log(most / 4) / Math.log(base));
  const gap =
      unit * (base === 10 ? [1, 2, 5, 10] : [1, 2]).find((factor) => unit * factor * 4 >= most);
  return Array.from({length: Math.floor(most / gap) + 1}, (_, i) => i * gap);
}

/**
 * `draw` gets the functions from a step's position and from a value to pixels, and gives the
 * marks.
 */
function drawChart(pane, height, {most, base, label}, draw) {
  const width = pane.clientWidth, floor = height - MARGIN.bottom;
  const x = (position) =>
      MARGIN.left + ((width - MARGIN.left - MARGIN.right) * position) / steps.length;
  const y = (value) => floor - ((floor - MARGIN.top) * value) / most;
  const levels =
      ticks(most, base)
          .flatMap(
              (value) =>
                  [svg('line',
                       {class: 'grid', x1: x(0), x2: x(steps.length), y1: y(value), y2: y(value)}),
                   svg('text', {class: 'faint', x: x(0) - 6, y: y(value) + 4, 'text-anchor': 'end'},
                       value ? label(value) : '0'),
  ]);
  const positions =
      ticks(Math.max(steps.length - 1, 4))
          .filter((index) => index < steps.length)
          .map(
              (index) =>
                  svg('text',
                      {class: 'faint', x: x(index + 0.5), y: height - 4, 'text-anchor': 'middle'},
                      index ? `${index}` : 'step 0'));
  const columns = steps.map(
      (step) =>
          svg('rect', {
            ...standsFor(step, 'column'),
            x: x(step.index),
            y: MARGIN.top,
            width: x(1) - x(0),
            height: floor - MARGIN.top
          },
              svg('title', {}, summary(step))));
  pane.replaceChildren(svg('svg', {width, height}, levels, positions, columns, draw(x, y)));
}

function drawTimes() {
  if (!totalMs) return;
  drawChart(byId('times'), 140, {most: slowestMs, label: timeText}, (x, y) => {
    const gap = Math.min(1.5, (x(1) - x(0)) / 5);
    return steps.map(
        (step) =>
            svg('rect', {
              ...standsFor(step, 'mark'),
              x: x(step.index) + gap / 2,
              y: y(step.ms),
              width: x(1) - x(0) - gap,
              height: y(0) - y(step.ms)
            },
                svg('title', {}, summary(step))));
  });
}

function drawKinds() {
  const shares =
      FAMILIES.map((family) => ({family, members: steps.filter((step) => step.family === family)}))
          .filter(({members}) => members.length > 0)
          .map(({family, members}) => ({family, ms: sum(members.map((step) => step.ms ?? 0))}))
          .sort((a, b) => b.ms - a.ms);
  fill(byId('kinds'), {}, [
    totalMs ?
        html('div', {class: 'shares'}, shares.map(({family, ms}) => html('span', {
                                                    style: `${family.style}; flex: ${ms / totalMs}`
                                                  }))) :
        [],
    html(
        'div', {class: 'legend'},
        shares.map(
            ({family, ms}) => html(
                'span', {}, swatch(family), family.title, ' ', html('small', {}, shareText(ms))))),
  ]);
}

const arenaBlocks = blocks.filter((block) => block.offset !== null && block.writers.length > 0);

/**
 * A rectangle is a tensor: it reaches from its first writer to its last reader, at its place in
 * the arena.
 */
function drawMemory() {
  if (arenaBlocks.length === 0) return;
  drawChart(
      byId('memory'), 160, {most: report.arena_bytes, base: 2, label: bytesText},
      (x, y) => arenaBlocks.map(({writers, readers, offset, bytes}) => {
        const [first] = writers, last = largest([...writers, ...readers].map((step) => step.index));
        const box = {
          x: x(first.index),
          width: x(last + 1) - x(first.index),
          y: y(offset + bytes),
          height: Math.max(1, y(0) - y(bytes))
        };
        return svg(
            'rect', {...standsFor(first, 'block'), ...box},
            svg('title', {},
                `${bytesText(bytes)}, from step ${first.index} to ${last}\n${first.name}`));
      }));
}
