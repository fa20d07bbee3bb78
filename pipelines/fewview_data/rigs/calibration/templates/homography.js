// A quick preview while points are clicked. It knows no lens; the camera itself is solved by fewview.

/** Least squares, by elimination on the normal equations. Each row ends with its right-hand side. */
function leastSquares(rows) {
  const size = rows[0].length - 1;
  const dot = (i, j) => rows.reduce((sum, row) => sum + row[i] * row[j], 0);
  const system = Array.from({length: size}, (_, i) => rows[0].map((_, j) => dot(i, j)));
  for (let i = 0; i < size; i++) {
    if (!(system[i][i] > 1e-9)) return null;
    system[i] = system[i].map(value => value / system[i][i]);
    system.forEach((row, other) => {
      if (other !== i) system[other] = row.map((value, j) => value - row[i] * system[i][j]);
    });
  }
  return system.map(row => row[size]);
}

/** `pixel(x, y)` is null beyond the horizon. The whole is null where the points fix no plane. */
function homography(points) {
  if (points.length < 4) return null;
  const mean = key => points.reduce((sum, point) => sum + point[key], 0) / points.length;
  const [u0, v0, x0, y0] = ["u", "v", "x", "y"].map(mean);
  const reach = Math.max(...points.map(point => Math.hypot(point.u - u0, point.v - v0)));
  const h = leastSquares(points.flatMap(point => {
    const [u, v, x, y] = [(point.u - u0) / reach, (point.v - v0) / reach, point.x - x0, point.y - y0];
    return [[x, y, 1, 0, 0, 0, -u * x, -u * y, u], [0, 0, 0, x, y, 1, -v * x, -v * y, v]];
  }));
  if (!h) return null;
  return {
    // In a picture v points down, so a floor that is seen from above has a negative determinant.
    mirrored: (h[0] - h[2] * h[6]) * (h[4] - h[5] * h[7]) > (h[1] - h[2] * h[7]) * (h[3] - h[5] * h[6]),
    pixel(x, y) {
      const row = (a, b, c) => a * (x - x0) + b * (y - y0) + c, depth = row(h[6], h[7], 1);
      return depth > 0.02 ? [u0 + reach * row(...h.slice(0, 3)) / depth, v0 + reach * row(...h.slice(3, 6)) / depth] : null;
    },
  };
}
