# Resolution-aware transmission, on a store of 256 px. `views` is the most small views that `selective` asks for.
task: transmit
stages: [task, selector]
epochs: 10
validations: 2
view_groups: []
views: 6
gamma: 0.5
augmented_copies: 1
