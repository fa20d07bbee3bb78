# What does each further view buy? A selector for each view count, on the fixed network.
set: {stages: [task, selector]}
grid:
  views: [2, 3, 4]
