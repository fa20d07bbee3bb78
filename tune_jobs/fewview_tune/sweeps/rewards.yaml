# What the selector should be paid for. A task that has no `margin` reward leaves it out.
set: {stages: [task, selector], aggregator: max, selector: two_branch, learning: q_learning}
grid:
  reward: [task, loss_delta, margin]
seeds: 3
