// Lays a graph out in rows, from the top down. A node has a `width`, a `height` and `sources`,
// which come before it.

const ROW_GAP = 22, NODE_GAP = 16, LANE_WIDTH = 2;

/**
 * Gives each node its centre `x` and `y`, and returns the edges, each with the points that it
 * passes through.
 */
function layOut(nodes) {
  const rows = intoRows(nodes);
  const edges = routeEdges(nodes, rows);
  orderRows(rows);
  placeAcross(rows);

  const left = -largest(rows.flat().map((node) => node.width / 2 - node.x)) - NODE_GAP;
  let top = NODE_GAP;
  for (const row of rows) {
    const height = largest(row.map((node) => node.height));
    for (const node of row)
      Object.assign(node, {x: node.x - left, y: top + height / 2, rowHeight: height});
    top += height + ROW_GAP + (row.length > 2 ? 8 : 0);
  }
  return {
    edges,
    width: largest(rows.flat().map((node) => node.x + node.width / 2)) + NODE_GAP,
    height: top
  };
}

function intoRows(nodes) {
  for (const node of nodes)
    Object.assign(node, {row: largest(node.sources.map((each) => each.row + 1)), latest: null});
  // A node with no sources moves down to its first reader.
  for (const node of nodes)
    for (const source of node.sources)
      source.latest = Math.min(source.latest ?? Infinity, node.row - 1);
  const rows = Array.from({length: largest(nodes.map((node) => node.row)) + 1}, () => []);
  for (const node of nodes) {
    if (node.sources.length === 0) node.row = node.latest ?? 0;
    rows[node.row].push(Object.assign(node, {above: [], below: [], lane: [node]}));
  }
  return rows;
}

/** An edge that skips rows gets a place in each. The edges from one source share these places. */
function routeEdges(nodes, rows) {
  const link = (upper, lower) => {
    upper.below.push(lower);
    lower.above.push(upper);
  };
  return nodes.flatMap(
      (to) => to.sources.map((from) => {
        while (from.row + from.lane.length < to.row) {
          const place = {width: LANE_WIDTH, height: 0, above: [], below: [], isLane: true};
          rows[from.row + from.lane.length].push(place);
          link(from.lane.at(-1), place);
          from.lane.push(place);
        }
        const points = from.lane.slice(0, to.row - from.row);
        link(points.at(-1), to);
        return {from, to, points: [...points, to]};
      }),
  );
}

/** Sorts each row by where its neighbours are, down and up in turns, so that few edges cross. */
function orderRows(rows) {
  const number = (row) =>
      row.forEach((node, position) => (node.order = (position + 0.5) / row.length));
  rows.forEach(number);
  for (const side of ['above', 'below', 'above', 'below', 'above'])
    for (const row of side === 'above' ? rows : [...rows].reverse()) {
      for (const node of row)
        node.key = node[side].length ?
            sum(node[side].map((other) => other.order)) / node[side].length :
            node.order;
      number(row.sort((a, b) => a.key - b.key));
    }
}

/**
 * Nodes hang below their sources, and lanes give way to them. A pass upwards then straightens the
 * lanes.
 */
function placeAcross(rows) {
  const middleOf = (nodes) => sum(nodes.map((node) => node.x)) / (nodes.length || 1);
  const isOnlyNode = (row) => row.filter((node) => !node.isLane).length === 1;
  const goingDown = (node, row) => {
    // Where branches meet again the graph returns to the middle, so that it does not drift.
    if (node.above.length > 1 && isOnlyNode(row)) return 0;
    return node.above.length === 0 ? node.x : middleOf(node.above);
  };
  const goingUp = (node) => {
    if (node.above.length === 0) return middleOf(node.below);
    return node.isLane ? (node.below.find((next) => next.isLane) ?? node).x : node.x;
  };
  for (const node of rows.flat()) node.x = 0;
  for (const wish of [goingDown, goingUp, goingDown, goingUp])
    for (const row of wish === goingDown ? rows : [...rows].reverse())
      spread(
          row,
          (node) =>
              ({x: wish(node, row), weight: node.isLane || node.above.length === 0 ? 1e-6 : 1}));
}

/**
 * Puts a row's nodes as near to their wishes as their order allows: those that would collide move
 * as one group.
 */
function spread(row, wishOf) {
  const groups = [];
  let packed = 0;
  for (const node of row) {
    node.packed = packed + node.width / 2;
    packed += node.width + NODE_GAP;
    const {x, weight} = wishOf(node);
    let group = {shift: x - node.packed, weight, nodes: [node]};
    while (groups.length > 0 && groups.at(-1).shift > group.shift) {
      const left = groups.pop(), both = left.weight + group.weight;
      const shift = (left.shift * left.weight + group.shift * group.weight) / both;
      group = {shift, weight: both, nodes: left.nodes.concat(group.nodes)};
    }
    groups.push(group);
  }
  for (const group of groups)
    for (const node of group.nodes) node.x = node.packed + group.shift;
}
