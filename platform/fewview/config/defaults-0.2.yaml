# The named recipes of versions up to 0.2, whose runs and sweeps do not record them. Never change this file.
# The first has every key, and the others the keys in which they differ from it.
classify:
  {task: classify, backbone: resnet18.tv_in1k, stages: [task, selector, joint], pretrained: true, weights: null,
    seed: 0, cameras: null, epochs: 10, batch: 16, train_views: [1, 4], lr: 0.00015, head_lr_factor: 10.0,
    optimizer: adamw, weight_decay: 0.01, schedule: cosine, warmup: 0.2, freeze_norm: true, augment: true,
    precision: auto, validations: 3, refit: false, views: 2, selector: two_branch, reward: margin, epsilon: {
      start: 0.95, end: 0.05, shape: linear}, gamma: 0.99, selector_lr: 0.001, selector_epochs: null,
    episodes: 12, augmented_copies: 2, joint_lr_factor: 0.4, joint_selector_lr: null, joint_epochs: null,
    subsets: 1200, examples: 8, studies: [adaptive, cameras, cost, next_best], adaptive_loss: 0.5, camera_loss: 1.0,
    cache_gb: 4.0, checkpoint_seconds: 20.0, classify: {frozen: 2, smoothing: 0.1, flip: true, zoom: 0.15,
      shift: 0.06, turn: 0.0, blur: 0.0}, detect: {network: columns, cell: 0.15, person_px: 64, sigma: 0.18,
      view_loss: 1.0, freeze_stem: true, flip: true, zoom: 0.2, shift: 0.1, tint: 0.2, crowding: 0.8,
      reward_threshold: 0.3, threshold: null, suppression: 0.35}, transmit: {whole: 256, input: 160,
      jpeg_share: 0.25, superres: {blocks: 1, width: 32, steps: 1600, crop: 16, lr: 0.004, pixel: l2,
        pixel_share: 0.7, perceptual: 0.0, adversarial: 0.0}, codec: raw, quality: 85, importance: null,
      high_entropy: null, tau: 0.2, drop_below: null, whole_above: null, enhance_above: null, sure: null,
      unsure: null, wholes: 2, tolerance: 1.0, link: 3g, links: {3g: {alpha: 868.98, beta: 817.88, uplink: 1.1,
          round_trip_ms: 200.0}, lte: {alpha: 438.39, beta: 1288.04, uplink: 5.85, round_trip_ms: 70.0},
        wifi: {alpha: 283.17, beta: 132.86, uplink: 18.88, round_trip_ms: 20.0}}, device: {picojoules_per_flop: 20.0,
        camera_gflops: 20.0, server_gflops: 200.0}}}
detect:
  {task: detect, epochs: 8, batch: 1, train_views: [2, 4], lr: 0.0002, head_lr_factor: 5.0, warmup: 0.1,
    validations: 2, views: 3, reward: task, selector_epochs: 3, episodes: 4, joint_lr_factor: 0.5, joint_selector_lr: 0.0001,
    joint_epochs: 6}
mvcnn:
  {batch: 8, train_views: null, lr: 5.0e-05, head_lr_factor: 1.0, optimizer: adam, weight_decay: 0.0,
    schedule: constant, warmup: 0.0, freeze_norm: false, augment: false, validations: 10, reward: task,
    selector_lr: 0.0001, episodes: 1, augmented_copies: 0, joint_lr_factor: 0.2, classify: {frozen: 0,
      smoothing: 0.0}}
mvdet:
  {task: detect, batch: 1, train_views: null, lr: 0.0005, head_lr_factor: 1.0, optimizer: adam, weight_decay: 0.0001,
    warmup: 0.1, freeze_norm: false, validations: 10, views: 3, reward: task, selector_lr: 0.0001, episodes: 1,
    augmented_copies: 0, joint_lr_factor: 0.2, detect: {network: mvdet, cell: 0.1, person_px: null,
      sigma: 0.25, freeze_stem: false, zoom: 0.4, shift: 0.2, tint: 0.0, crowding: 0.0, suppression: 0.5}}
mvdetr:
  {task: detect, batch: 1, train_views: null, lr: 0.0005, head_lr_factor: 1.0, optimizer: adam, weight_decay: 0.0001,
    warmup: 0.1, freeze_norm: false, validations: 10, views: 3, reward: task, selector_lr: 0.0001, episodes: 1,
    augmented_copies: 0, joint_lr_factor: 0.2, detect: {network: mvdetr, cell: 0.1, person_px: null,
      sigma: 0.25, freeze_stem: false, zoom: 0.4, shift: 0.2, tint: 0.0, crowding: 0.0, suppression: 0.5}}
transmit:
  {task: transmit, stages: [task, selector], validations: 2, views: 6, reward: loss_delta, gamma: 0.5,
    augmented_copies: 1}
