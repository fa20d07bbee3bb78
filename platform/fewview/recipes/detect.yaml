# Our best settings for detection.
task: detect
epochs: 10
batch: 1
train_views: [2, 4]
optimizer: adamw
lr: 2.0e-4
head_lr_factor: 5
weight_decay: 0.01
schedule: cosine
warmup: 0.1
freeze_norm: true
augment: true
validations: 2
views: 3
reward: task
selector_lr: 1.0e-3
selector_epochs: 3
episodes: 4
augmented_copies: 1
joint_lr_factor: 0.2
joint_epochs: 4
