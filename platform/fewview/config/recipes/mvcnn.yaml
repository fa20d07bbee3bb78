# MVCNN and MVSelect as the paper trains them, on a store of 224 px.
task: classify
aggregator: max
epochs: 10
head_epochs: 0
batch: 8
train_views: null
view_groups: []
optimizer: adam
lr: 5.0e-5
head_lr_factor: 1
weight_decay: 1.0e-4
schedule: cosine
warmup: 0.1
freeze_norm: false
augment: false
validations: 10
selector: two_branch
learning: q_learning
reward: task
selector_lr: 1.0e-4
episodes: 1
augmented_copies: 0
plain_copy: false
joint_lr_factor: 0.2
classify: {frozen: 0, smoothing: 0}
