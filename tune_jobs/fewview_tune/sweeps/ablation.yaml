# One change to the selector at a time, on the fixed network: Table 4 of the MVSelect paper.
set: {stages: [task, selector], selector: two_branch, learning: q_learning}
variants:
  full selector: {}
  no camera branch: {selector: no_camera}
  no feature branch: {selector: no_feature}
  transformer: {selector: transformer}
  loss-change reward: {reward: loss_delta}
seeds: 5
