// The report, and what all parts of the page need. Names come from a model's file, so they are only
// ever set as text.
const report = JSON.parse(document.getElementById('report').textContent);
const byId = (id) => document.getElementById(id);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);

// A step belongs to the first family that matches its kind.
const FAMILIES = [
  ['depthwise', 'depthwise convolution', /depthwise/],
  ['pointwise', '1×1 convolution or product', /^(int8 )?convolution 1x1|matrix product/],
  ['convolution', 'convolution', /convolution/],
  ['attention', 'attention', /^attention/],
  ['pooling', 'pooling or reduction', /pooling|^(sum|mean|maximum|minimum|product)/],
  ['norm', 'norm or softmax', /norm|softmax/],
  ['elementwise', 'elementwise', /^elementwise/],
  ['movement', 'data movement', /^(copy|resample|gather)/],
  ['reference', 'reference or custom kernel', /./],
].map(([name, title, pattern]) => ({title, pattern, style: `--colour: var(--${name})`}));

const steps = report.steps.map(
    (step, index) => ({
      ...step,
      index,
      family: FAMILIES.find((family) => family.pattern.test(step.kind)),
      rate: step.multiply_adds && step.ms ? (2 * step.multiply_adds) / step.ms / 1e6 : null,
    }));
const totalMs = sum(steps.map((step) => step.ms ?? 0));
const slowestMs = largest(steps.map((step) => step.ms ?? 0));

const blocks = report.blocks.map((block) => ({...block, writers: [], readers: []}));
for (const step of steps) {
  for (const id of step.reads) blocks[id].readers.push(step);
  for (const id of step.writes) blocks[id].writers.push(step);
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) element.append(child);
  return element;
}
const html = (tag, attributes = {}, ...children) =>
    fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
    fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/**
 * The attributes of an element that stands for a step: it takes the step's colour, and a click
 * chooses the step.
 */
const standsFor = (step, className = '') =>
    ({class: className, 'data-step': step.index, style: step.family.style});
const swatch = (family) => html('span', {class: 'swatch', style: family.style});

const rounded = (value) => String(Number(value.toPrecision(3)));
function inUnits(value, base, units) {
  const power =
      Math.max(0, Math.min(units.length - 1, Math.floor(Math.log(value) / Math.log(base) + 1e-9)));
  return `${rounded(value / base ** power)} ${units[power]}`;
}
const timeText = (ms) => (ms === null ? '' : inUnits(ms * 1000, 1000, ['µs', 'ms', 's']));
const bytesText = (bytes) => inUnits(bytes, 1024, ['B', 'KiB', 'MiB', 'GiB']);
const flopText = (flop) => inUnits(flop, 1000, ['FLOP', 'kFLOP', 'MFLOP', 'GFLOP', 'TFLOP']);
const shareText = (ms) => (totalMs ? `${((100 * ms) / totalMs).toFixed(1)}%` : '');
const shapeText = (shape) => shape.map((size) => (size < 0 ? '?' : size)).join('×') || 'scalar';
const kindText = (step) => step.kind.replace(/(\d)x(\d)/g, '$1×$2');
const shortKindText = (step) =>
    kindText(step)
        .replace('depthwise convolution', 'depthwise')
        .replace(/convolution|pooling/g, (word) => step.kind.length > 24 ? word.slice(0, 4) : word);
const summary = (step) => `${step.index}: ${kindText(step)}  ${timeText(step.ms)}\n${step.name}`;
