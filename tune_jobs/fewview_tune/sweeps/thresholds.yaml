# Which score threshold and suppression radius suit a detector? Give it with --from RUN; nothing is trained.
recipe: detect
set: {stages: []}
grid:
  detect.threshold: [0.2, 0.3, 0.4, 0.5, 0.6]
  detect.suppression: [0.3, 0.5, 0.7]
objective: {network: fixed, policy: all}
