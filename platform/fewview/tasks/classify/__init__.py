"""Multi-view classification with MVCNN."""
