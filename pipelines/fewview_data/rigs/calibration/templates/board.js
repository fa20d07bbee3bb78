/** A picture that can be zoomed and moved, with markers that can be dragged. */
class Board {
  constructor(svg, {click, drag, redraw}) {
    this.svg = svg;
    svg.onwheel = event => {
      event.preventDefault();
      const [x, y] = this.at(event), scale = event.deltaY > 0 ? 1.25 : 0.8, [left, top, width, height] = this.box;
      this.frame(x + (left - x) * scale, y + (top - y) * scale, width * scale, height * scale);
      redraw();
    };
    svg.onpointerdown = down => {
      if (down.button) return;
      const grip = this.at(down), marker = down.target.closest("[data-point]")?.dataset.point;
      let moved = false;
      svg.setPointerCapture(down.pointerId);
      svg.onpointermove = event => {
        moved ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > 3;
        if (!moved) return;
        const [x, y] = this.at(event), [left, top, width, height] = this.box;
        if (marker) drag(Number(marker), [x, y]);
        else this.frame(left + grip[0] - x, top + grip[1] - y, width, height);
      };
      svg.onpointerup = svg.onpointercancel = event => {
        svg.onpointermove = svg.onpointerup = svg.onpointercancel = null;
        if (!moved && event.type === "pointerup") click(grip, marker && Number(marker));
      };
    };
  }

  frame(...box) {
    this.box = box;
    this.svg.setAttribute("viewBox", box.join(" "));
  }

  at(event) {
    const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.svg.getScreenCTM().inverse());
    return [point.x, point.y];
  }

  /** The length of one pixel of the screen. */
  get pixel() {
    return 1 / this.svg.getScreenCTM().a;
  }

  add(tag, attributes, parent = this.marks) {
    const shape = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
    for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
    return shape;
  }

  /** Start afresh, on a picture whose corner is at (x, y), or on none. */
  show(picture, x, y, width, height) {
    this.svg.replaceChildren();
    if (picture) this.add("image", {href: picture.address, x, y, width, height}, this.svg);
    this.marks = this.add("g", {}, this.svg);
    this.frame(x, y, width, height);
  }

  /** A line through the points, broken where one is null. */
  line(points, stroke, width = 1) {
    const d = points.map((point, n) => point ? `${points[n - 1] ? "L" : "M"}${point}` : "").join("");
    this.add("path", {d, stroke, "stroke-width": width});
  }

  marker([x, y], colour, number) {
    const group = this.add("g", {transform: `translate(${x} ${y}) scale(${this.pixel})`});
    this.add("circle", {r: 8, fill: "transparent", stroke: colour, "stroke-width": 2}, group);
    this.add("circle", {r: 1.5, fill: colour}, group);
    if (number === undefined) return;
    group.dataset.point = number;
    this.add("text", {x: 10, y: -8, "pointer-events": "none"}, group).textContent = number + 1;
  }
}
