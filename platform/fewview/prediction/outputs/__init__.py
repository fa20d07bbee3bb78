"""The files that `fewview predict` writes: a table of answers, counts over time, and a video."""
