# The recipe of the shipped detector.
base: edge320
loss:
  balance: 0
train:
  frozen_blocks: 5
  frozen_statistics: false
  init: imagenet
  epochs: 100
  batch_size: 32
