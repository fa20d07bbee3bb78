# Our best settings for detection. The keys under `detect` are at their defaults.
task: detect
backbone: resnet18.tv_in1k
epochs: 8
batch: 1
train_views: [2, 4]
view_groups: []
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
selector: cells
learning: all_actions
reward: cell_loss
epsilon: {start: 0.95, end: 0.05, shape: linear}
gamma: 0.99
selector_lr: 1.0e-3
selector_epochs: 6
episodes: 4
augmented_copies: 2
plain_copy: false
joint_lr_factor: 0.5
joint_selector_lr: 1.0e-4  # one episode a step is too noisy for more
joint_epochs: 6
adaptive_loss: 1.0
