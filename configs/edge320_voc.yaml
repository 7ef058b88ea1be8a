# The recipe of the shipped detector.
base: edge320
train:
  init: imagenet
  epochs: 100
  batch_size: 32
