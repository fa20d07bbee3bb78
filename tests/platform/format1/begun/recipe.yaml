task: classify
backbone: test_convnext
stages: [task, selector, joint]
pretrained: false
weights: null
seed: 0
cameras: null
epochs: 2
batch: 6
train_views: [1, 4]
lr: 0.00015
head_lr_factor: 10.0
optimizer: adamw
weight_decay: 0.01
schedule: cosine
warmup: 0.2
freeze_norm: true
augment: true
precision: float32
validations: 3
refit: false
views: 2
selector: two_branch
reward: margin
epsilon: {start: 0.95, end: 0.05, shape: linear}
gamma: 0.99
selector_lr: 0.001
selector_epochs: null
episodes: 12
augmented_copies: 2
joint_lr_factor: 0.4
joint_selector_lr: null
joint_epochs: null
subsets: 1200
examples: 0
studies: []
adaptive_loss: 0.5
camera_loss: 1.0
cache_gb: 4.0
checkpoint_seconds: 20.0
classify: {frozen: 2, smoothing: 0.1, flip: true, zoom: 0.15, shift: 0.06, turn: 0.0,
  blur: 0.0}
