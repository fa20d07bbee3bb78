"""What all fewview packages share: errors, progress, and reading the files that people type."""
