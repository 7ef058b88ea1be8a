# The recipe of the shipped large detector: the shipped one, tuned at a larger input.
base: edge320
model:
  image_size: 416
loss:
  balance: 0
train:
  frozen_blocks: 5
  frozen_statistics: false
  epochs: 4
  batch_size: 16
  learning_rate: 3.0e-4
