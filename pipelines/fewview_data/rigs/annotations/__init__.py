"""Where people stand: `people.csv`, `boxes.csv`, and which frames those cover."""
