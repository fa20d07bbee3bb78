# How the selector should explore: the shape of the fall, and where it ends.
set: {stages: [task, selector], aggregator: max, selector: two_branch, learning: q_learning}
grid:
  epsilon.shape: [linear, cosine, exponential]
  epsilon.end: [0.01, 0.05, 0.2]
seeds: 3
