"""How many steps Stable-Baselines3's DQN takes to reach each game's goal.

It needs `pip install stable-baselines3`. The settings are those of RL Baselines3 Zoo at its commit
22e3ff2. It is tested every 1,000 steps, on the episodes that `goals.py` tests cbr on.
"""

import numpy as np
import torch
from games import Acrobot, CartPole, MountainCar
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import BaseCallback

SEEDS, EVERY = range(5), 1000
KEYS = ["learning_rate", "batch_size", "buffer_size", "learning_starts", "gamma"]
KEYS += ["target_update_interval", "train_freq", "gradient_steps"]
KEYS += ["exploration_fraction", "exploration_final_eps"]
SETTINGS = {
    CartPole: (50_000, 2.3e-3, 64, 100_000, 1000, 0.99, 10, 256, 128, 0.16, 0.04),
    MountainCar: (120_000, 4e-3, 128, 10_000, 1000, 0.98, 600, 16, 8, 0.2, 0.07),
    Acrobot: (100_000, 6.3e-4, 128, 50_000, 0, 0.99, 250, 4, -1, 0.12, 0.1),
}


class UntilGoal(BaseCallback):
    def __init__(self, game, seed):
        super().__init__()
        self.game, self.seed, self.reached = game, seed, np.inf

    def _choose(self, state, legal):
        return int(self.model.q_net(torch.tensor([state])).argmax())

    def _on_step(self):
        if self.n_calls % EVERY == 0 and self.game.score(self._choose, self.seed) >= self.game.goal:
            self.reached = self.n_calls
        return self.reached == np.inf


def steps_to_goal(kind, seed):
    most, *settings = SETTINGS[kind]
    keywords = dict(zip(KEYS, settings, strict=True), policy_kwargs={"net_arch": [256, 256]})
    watcher = UntilGoal(kind(), seed)
    DQN("MlpPolicy", kind().world, seed=seed, **keywords).learn(most, watcher)
    return watcher.reached


if __name__ == "__main__":
    torch.set_num_threads(1)
    for kind in SETTINGS:
        steps = [steps_to_goal(kind, seed) for seed in SEEDS]
        print(f"{kind.__name__}: a median of {np.median(steps):,.0f} steps, of {steps}", flush=True)
