# For a laptop: only the neck and heads learn, in two thirds of the time.
base: edge320
train:
  frozen_blocks: 45
