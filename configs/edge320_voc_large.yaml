# The recipe of the shipped large detector: the shipped one, tuned at a larger input.
base: edge320
model:
  image_size: 416
train:
  epochs: 4
  batch_size: 16
  learning_rate: 3.0e-4
