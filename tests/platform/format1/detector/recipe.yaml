task: detect
backbone: test_resnet
stages: [task, selector]
pretrained: false
weights: null
seed: 0
cameras: null
epochs: 1
batch: 1
train_views: [2, 4]
lr: 0.0002
head_lr_factor: 5.0
optimizer: adamw
weight_decay: 0.01
schedule: cosine
warmup: 0.1
freeze_norm: true
augment: true
precision: float32
validations: 2
refit: false
views: 2
selector: no_feature
reward: task
epsilon: {start: 0.95, end: 0.05, shape: linear}
gamma: 0.99
selector_lr: 0.001
selector_epochs: 1
episodes: 4
augmented_copies: 2
joint_lr_factor: 0.5
joint_selector_lr: 0.0001
joint_epochs: 6
subsets: 1200
examples: 0
studies: []
adaptive_loss: 0.5
camera_loss: 1.0
cache_gb: 4.0
checkpoint_seconds: 20.0
detect: {network: columns, cell: 1.0, person_px: 16, sigma: 0.18, view_loss: 1.0,
  freeze_stem: true, flip: true, zoom: 0.2, shift: 0.1, tint: 0.2, crowding: 0.8,
  reward_threshold: 0.3, threshold: null, suppression: 0.35}
