// The fused graph: a card for each step, and a pill for each input, output and block that several
// steps fill.

const CARD = {
  width: 176,
  height: 60,
  padding: 8
};
const ruler = html('canvas').getContext('2d');

function textWidth(text, weight = '400') {
  ruler.font = `${weight} 11px system-ui, sans-serif`;
  return ruler.measureText(text).width;
}

/** Names in one model differ mostly at their ends, so with `keepsEnd` it is the start that goes. */
function clipped(text, width, {weight, keepsEnd} = {}) {
  const cut = (count) => (keepsEnd ? `…${text.slice(-count)}` : `${text.slice(0, count)}…`);
  if (textWidth(text, weight) <= width) return text;
  let count = Math.min(text.length, 48);
  while (count > 1 && textWidth(cut(count), weight) > width) --count;
  return cut(count);
}

function pill(className, text, sources) {
  const shown = clipped(text, 300, {keepsEnd: true});
  return {
    className,
    text,
    shown,
    sources,
    width: textWidth(shown) + 22,
    height: className === 'join' ? 18 : 24
  };
}

function graphNodes() {
  const nodes = [];
  const add = (node) => nodes[nodes.push(node) - 1];
  const shapes = new Map(report.shapes.map(({name, shape}) => [name, shapeText(shape)]));
  const addBinding = ({name, type}, sources) =>
      add(pill('binding', `${name} · ${type} ${shapes.get(name)}`, sources));
  const inputs = new Map(report.inputs.map((input) => [input.name, addBinding(input, [])]));
  const producers =
      blocks.map((block) => (inputs.has(block.binding) ? [inputs.get(block.binding)] : []));
  const producerOf = (id) => {
    if (producers[id].length > 1)
      producers[id] = [add(pill('join', 'joined in place', producers[id]))];
    return producers[id];
  };

  // What follows a step whose sizes depend on the data is known only as a run goes, so such steps
  // form a chain.
  let lastStaged = null;
  for (const step of steps) {
    const isStaged = step.writes.length === 0;
    let sources = step.reads.flatMap(producerOf);
    if (isStaged)
      sources = lastStaged ? [lastStaged] :
                             blocks.flatMap((block, id) => (block.binding ? producerOf(id) : []));
    const node = add({...CARD, step, isStaged, sources: [...new Set(sources)]});
    for (const id of step.writes) producers[id].push(node);
    if (isStaged) lastStaged = node;
  }
  for (const output of report.outputs) {
    const id =
        blocks.findIndex((block) => block.binding === output.name && block.writers.length > 0);
    addBinding(output, id >= 0 ? producers[id] : lastStaged ? [lastStaged] : []).isStaged = id < 0;
  }
  return nodes;
}

function drawCard({step, width, height, padding}) {
  const inner = width - 2 * padding, time = timeText(step.ms), layers = step.name.split(' + ');
  const more = layers.length > 1 ? ` +${layers.length - 1}` : '';
  const line = (y, className, text) => svg('text', {x: padding, y, class: className}, text);
  const meter = (className, part) => svg(
      'rect', {class: className, x: padding, y: height - 9, width: inner * part, height: 4, rx: 2});
  return svg(
      'g', standsFor(step, 'node'), svg('title', {}, summary(step)),
      svg('rect', {class: 'card', width, height, rx: 6}),
      line(16, 'title', clipped(shortKindText(step), inner, {weight: '600'})),
      line(30, 'faint', clipped(layers[0], inner - textWidth(more), {keepsEnd: true}) + more),
      line(44, 'faint', clipped(shapeText(step.shape), inner - textWidth(time) - 6)),
      svg('text', {x: width - padding, y: 44, 'text-anchor': 'end'}, time),
      slowestMs ? [meter('track', 1), meter('meter', step.ms / slowestMs)] : []);
}

function drawPill({className, text, shown, width, height}) {
  return svg(
      'g', {class: className}, svg('title', {}, text), svg('rect', {width, height, rx: height / 2}),
      svg('text', {x: width / 2, y: height / 2 + 4, 'text-anchor': 'middle'}, shown));
}

/**
 * An edge runs straight down through a row, and bends only between rows, so it never crosses a
 * card.
 */
function drawEdge({from, to, points}) {
  let path = `M${from.x} ${from.y}`;
  for (let i = 1; i < points.length; ++i) {
    const [upper, lower] = [points[i - 1], points[i]];
    const start = upper.y + upper.rowHeight / 2, end = lower.y - lower.rowHeight / 2,
          middle = (start + end) / 2;
    path += `V${start}C${upper.x} ${middle} ${lower.x} ${middle} ${lower.x} ${end}`;
  }
  const ends = [from, to].map((node) => node.step?.index ?? '').join(' ');
  return svg(
      'path',
      {class: to.isStaged ? 'edge staged' : 'edge', d: `${path}V${to.y}`, 'data-ends': ends});
}

function drawGraph() {
  const nodes = graphNodes(), {edges, width, height} = layOut(nodes), pane = byId('graph');
  const place = (node) => fill(
      node.step ? drawCard(node) : drawPill(node),
      {transform: `translate(${node.x - node.width / 2} ${node.y - node.height / 2})`}, []);
  const picture =
      svg('svg', {viewBox: `0 0 ${width} ${height}`}, edges.map(drawEdge), nodes.map(place));
  pane.append(picture);
  if (nodes.some((node) => node.step && node.isStaged))
    byId('graph-note').append('dashed edges stand for steps that only the data decides');

  let scale = 1;
  const zoom = (wanted) => {
    const factor = Math.min(2, Math.max(0.05, wanted)) / scale;
    const middle = (pane.scrollTop + pane.clientHeight / 2) * factor;
    scale *= factor;
    fill(picture, {width: width * scale, height: height * scale}, []);
    pane.scrollTo((pane.scrollWidth - pane.clientWidth) / 2, middle - pane.clientHeight / 2);
  };
  zoom(Math.min(1, Math.max(0.7, (pane.clientWidth - 20) / width)));
  pane.scrollTo(nodes[0].x * scale - pane.clientWidth / 2, 0);
  byId('zoom-in').onclick = () => zoom(scale * 1.4);
  byId('zoom-out').onclick = () => zoom(scale / 1.4);
}
