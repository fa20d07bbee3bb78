const byId = id => document.getElementById(id);
const round = (value, digits) => Number(value.toFixed(digits));
const NUMBER = String.raw`\s*[\-+−]?(\d+[.,]?\d*|[.,]\d+)\s*`;
const typed = input => input.value && input.validity.valid ? Number(input.value.replace(",", ".").replace("−", "-")) : NaN;
const placed = camera => camera.points.filter(({u, v, x, y}) => Number.isFinite(u + v + x + y));
const limits = ["x0", "x1", "y0", "y1"].map(byId);

for (const each of site.cameras) each.points = (each.entry?.points ?? []).map(([u, v, x, y]) => ({u, v, x, y}));
let camera, selected, ruler = null, unsaved = false;

function ground() {
  const points = site.cameras.flatMap(placed);
  const around = ["x", "y"].flatMap(axis => {
    const values = points.length ? points.map(point => point[axis]) : [0, 10];
    return [Math.floor(Math.min(...values)), Math.ceil(Math.max(...values))];
  });
  const [x0, x1, y0, y1] = limits.map((input, n) => {
    input.placeholder = around[n];
    return Number.isFinite(typed(input)) ? typed(input) : around[n];
  });
  return {...site.rig.ground, x: [x0, x1], y: [y0, y1]};
}

/** The edges of the ground and its whole metres, each as 50 points. */
function gridLines() {
  const {x, y} = ground(), step = Math.max(1, Math.ceil(Math.max(x[1] - x[0], y[1] - y[0]) / 40));
  const ticks = ([low, high]) => [
    low, high, ...Array.from({length: 41}, (_, n) => Math.ceil(low) + n * step).filter(value => value < high),
  ];
  const along = ([low, high]) => Array.from({length: 50}, (_, n) => low + (high - low) * n / 49);
  return [...ticks(x).map(at => along(y).map(y => [at, y])), ...ticks(y).map(at => along(x).map(x => [x, at]))];
}

/** A camera's keys for rig.yaml. Enough points replace a pose, and all else is kept. */
function entryOf(camera) {
  const {points: _, ...entry} = camera.entry ?? {}, points = placed(camera).map(({u, v, x, y}) => [u, v, x, y]);
  const {rvec, R, tvec, ...optics} = entry;
  return points.length >= 4 || (points.length && !tvec) ? {...optics, points} : entry;
}

function rigYaml() {
  const flow = value => Array.isArray(value) ? `[${value.map(flow).join(", ")}]`
    : typeof value === "object" ? `{${Object.entries(value).map(([key, part]) => `${key}: ${flow(part)}`).join(", ")}}`
    : JSON.stringify(value);
  const lines = Object.entries({...site.rig, ground: ground()}).map(([key, value]) => `${key}: ${flow(value)}`);
  const cameras = site.cameras.filter(each => each.entry || placed(each).length);
  lines.push(cameras.length ? "cameras:" : "cameras: {}");
  for (const each of cameras) {
    const {points, ...rest} = entryOf(each);
    lines.push(`  ${flow(each.name)}:`, ...Object.entries(rest).map(([key, value]) => `    ${key}: ${flow(value)}`));
    if (points) lines.push("    points:", ...points.map(point => `      - ${flow(point)}`));
  }
  return lines.join("\n") + "\n";
}

function status(preview) {
  const {problem, notes, position} = camera.review ?? {}, count = placed(camera).length;
  if (ruler) return ["On the plan, click both ends of a length that you know."];
  if (site.plan && !site.rig.plan_width) return ["Say how wide the plan is, or measure it, to click places on it."];
  if (problem || notes?.length) return [problem ?? notes.join(" "), "warning"];
  if (position) return [`This camera stands at (${position[0].toFixed(2)}, ${position[1].toFixed(2)}), ${position[2].toFixed(2)} m high.`];
  if (count < 4) return [`${count} of at least 4 points have a place.`];
  if (!preview) return ["These points lie on one line. Add some beside it.", "warning"];
  if (preview.mirrored) return ["The floor is mirrored: seen from above, y must point to the left of x.", "warning"];
  return ["The yellow metre grid should lie flat on the floor. This preview ignores the bend of the lens."];
}

function draw() {
  const preview = homography(placed(camera)), colour = point => point === selected ? "#00c8ff" : "#ff3b30";
  for (const board of [view, plan]) board.marks.replaceChildren();
  for (const line of gridLines()) {
    if (preview) view.line(line.map(place => preview.pixel(...place)), "#ffd60aa0");
    if (!site.plan || site.rig.plan_width) plan.line(line.map(([x, y]) => [x, -y]), "#1659c750");
  }
  for (const other of site.cameras) if (other !== camera) placed(other).forEach(({x, y}) => plan.marker([x, -y], "#8a94a3"));
  ruler?.forEach(end => plan.marker(end, "#1659c7"));
  camera.points.forEach((point, n) => {
    if (Number.isFinite(point.u + point.v)) view.marker([point.u, point.v], colour(point), n);
    if (Number.isFinite(point.x + point.y)) plan.marker([point.x, -point.y], colour(point), n);
    const pixel = placed(camera).length > 4 && preview?.pixel(point.x, point.y), row = byId("points").rows[n];
    const error = camera.review?.errors?.[n]?.px ?? (pixel ? Math.hypot(pixel[0] - point.u, pixel[1] - point.v) : NaN);
    row.cells[5].textContent = Number.isFinite(error) ? `${error.toFixed(1)} px` : "";
    row.className = point === selected ? "selected" : "";
  });
  site.cameras.forEach((each, n) => {
    const button = byId("cameras").children[n];
    button.textContent = `${each.name} (${placed(each).length})`;
    button.ariaPressed = each === camera;
  });
  [byId("status").textContent, byId("status").className = ""] = status(preview);
  const short = site.cameras.filter(each => placed(each).length < each.points.length || (placed(each).length < 4 && !each.review?.position));
  byId("unfinished").textContent = short.length ? `Points or their places are missing in ${short.map(each => each.name).join(", ")}.` : "";
  byId("yaml").value = rigYaml();
}

function listPoints() {
  byId("points").replaceChildren();
  camera.points.forEach((point, n) => {
    const row = byId("points").insertRow();
    const add = (tag, properties) => Object.assign(row.insertCell().appendChild(document.createElement(tag)), properties);
    row.insertCell().textContent = n + 1;
    for (const key of "uvxy") add("input", {
      value: Number.isFinite(point[key]) ? point[key] : "", pattern: NUMBER, ariaLabel: `${key} of point ${n + 1}`,
      onfocus: () => { selected = point; draw(); },
      oninput(event) {
        change(point, {[key]: typed(event.target), onPlan: point.onPlan && "uv".includes(key)});
        if (!site.plan) showPlan();  // the bare grid grows with the points
        draw();
      },
    });
    row.insertCell();
    add("button", {textContent: "Remove", onclick: () => { change(...camera.points.splice(n, 1)); listPoints(); }});
  });
  draw();
}

/** What fewview said of a camera holds only until one of its points changes. */
function change(point, values) {
  selected = Object.assign(point, values);
  [camera.review, unsaved] = [null, true];
}

const view = new Board(byId("view"), {
  redraw: draw,
  drag(n, [u, v]) { change(camera.points[n], {u: round(u, 1), v: round(v, 1)}); listPoints(); },
  click([u, v], n) {
    if (n !== undefined) { selected = camera.points[n]; return draw(); }
    if (u < -0.5 || v < -0.5 || u > camera.picture.width - 0.5 || v > camera.picture.height - 0.5) return;
    camera.points.push({x: NaN, y: NaN});
    change(camera.points.at(-1), {u: round(u, 1), v: round(v, 1)});
    listPoints();
    byId("points").lastChild.cells[3].firstChild.focus({preventScroll: true});
  },
});

function place(point, [x, down]) {
  if (!camera.points.includes(point) || (site.plan && !site.rig.plan_width)) return;
  // A mark that another camera has already placed is the same mark.
  const near = site.cameras.filter(each => each !== camera).flatMap(placed)
    .find(other => Math.hypot(other.x - x, other.y + down) < 8 * plan.pixel);
  change(point, {x: near?.x ?? round(x, 2), y: near?.y ?? round(-down, 2), onPlan: near ? near.onPlan : true});
  listPoints();
}

const plan = new Board(byId("plan"), {
  redraw: draw,
  drag: (n, at) => place(camera.points[n], at),
  click(at, n) {
    if (ruler) return measure(at);
    if (n === undefined) return place(selected, at);
    selected = camera.points[n];
    draw();
  },
});

function measure(end) {
  if (ruler.push(end) < 2) return draw();
  const drawn = Math.hypot(ruler[0][0] - end[0], ruler[0][1] - end[1]);
  const metres = Number(prompt("How many metres lie between those two points?")?.replace(",", "."));
  ruler = null;
  setPlanWidth(round((site.rig.plan_width ?? 10) * metres / drawn, 3));
}

/** Places that were clicked on the plan follow its scale. */
function setPlanWidth(width) {
  if (width > 0 && width < Infinity) {
    const scale = width / (site.rig.plan_width ?? width);
    for (const point of site.cameras.flatMap(placed).filter(point => point.onPlan)) {
      [point.x, point.y] = [round(point.x * scale, 3), round(point.y * scale, 3)];
    }
    site.rig.plan_width = width;
  }
  byId("plan-width").value = site.rig.plan_width ?? "";
  showPlan();
  listPoints();
}

function showPlan() {
  const {x, y} = ground(), width = site.rig.plan_width ?? 10, height = width * site.plan?.height / site.plan?.width;
  if (site.plan) plan.show(site.plan, 0, -height, width, height);
  else plan.show(null, x[0] - 1, -y[1] - 1, Math.abs(x[1] - x[0]) + 2, Math.abs(y[1] - y[0]) + 2);
}

function choose(chosen) {
  [camera, selected] = [chosen, null];
  view.show(camera.picture, -0.5, -0.5, camera.picture.width, camera.picture.height);  // pixel centres are whole numbers
  showPlan();
  listPoints();
}

for (const each of site.cameras) byId("cameras").appendChild(document.createElement("button")).onclick = () => choose(each);
limits.forEach((input, n) => Object.assign(input, {
  pattern: NUMBER, value: site.rig.ground?.[input.id[0]][n % 2] ?? "", oninput: () => { unsaved = true; showPlan(); draw(); },
}));
Object.assign(byId("plan-width"), {pattern: NUMBER, value: site.rig.plan_width ?? "", onchange: event => setPlanWidth(typed(event.target))});
byId("scale").hidden = !site.plan;
byId("measure").onclick = () => { ruler = []; draw(); };
byId("save").onclick = () => {
  const href = URL.createObjectURL(new Blob([rigYaml()], {type: "application/yaml"}));
  Object.assign(document.createElement("a"), {href, download: "rig.yaml"}).click();
  unsaved = false;
};
onbeforeunload = event => { if (unsaved) event.preventDefault(); };
onresize = draw;
choose(site.cameras.find(each => !each.review.position) ?? site.cameras[0]);
