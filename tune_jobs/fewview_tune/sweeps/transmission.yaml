# What should each camera send? Give it with --from RUN, a run of `transmit`; nothing is trained.
set: {stages: []}
grid:
  transmit.importance: [saliency, entropy, random]
  transmit.drop_below: [0, 20, 40, 60, 70, 80, 90]
  transmit.whole_above: [100, 90, 80, 60]
  transmit.enhance_above: [90, 50, 0]
objective: {policy: enhanced}
