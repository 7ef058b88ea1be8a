"""The network, its priors, matching, losses and post-processing."""
