"""PPO, DQN and SAC, data-parallel. The run's back end plays, and TensorFlow learns."""
