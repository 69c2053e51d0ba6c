"""A bank of robust exponential-smoothing filters."""

from itertools import product

import numpy as np

from daybreak.core.arrays import Floats, Integers
from daybreak.forecast.engine.compiled import kernel

BANK = np.array(list(product((0.02, 0.06, 0.15, 0.3, 0.6, 0.9), (0.0, 0.4), (0.03, 0.1)))).T.copy()


@kernel
def run_bank(z: Floats, period: int, bank: Floats, leads: Integers, lead_of: Integers) -> tuple[Floats, Floats, Floats]:
    n, size = len(z), bank.shape[1]
    level, swing, season = np.zeros(size), np.zeros(size), np.zeros((period, size))
    made, weights = np.full((len(leads), n + 1), np.nan), np.ones(n)
    kept, loss = np.zeros((len(leads), leads.max(), size)), np.full((len(leads), size), 1e-12)
    ahead, seen, noise = np.empty(len(lead_of)), 0, 0.0
    for t in range(n + 1):
        for j in range(len(leads)):
            total, mass, best = 0.0, 0.0, loss[j].min()
            for k in range(size):
                value = level[k] + swing[k] * 0.7 ** (leads[j] - 1) + season[(t + leads[j] - 1) % period, k]
                kept[j, (t + leads[j] - 1) % leads[j], k] = value
                weight = (best / loss[j, k]) ** 16
                total, mass = total + weight * value, mass + weight
            made[j, t] = total / mass if seen else np.nan
        if t == n or np.isnan(z[t]):
            continue
        seen += 1
        miss = abs(z[t] - made[0, t]) if seen > 1 else 0.0
        limit = 3 * noise if seen > 2 * period + 4 and noise > 0 else np.inf
        weights[t] = limit / miss if miss > limit else 1.0
        noise += (min(miss, limit) - noise) / min(seen, 30)
        for j in range(len(leads)):
            if seen > leads[j]:
                for k in range(size):
                    loss[j, k] = 0.99 * loss[j, k] + min(abs(z[t] - kept[j, t % leads[j], k]), 3 * limit) + 1e-12
        for k in range(size):
            error = min(max(z[t] - level[k] - swing[k] - season[t % period, k], -limit), limit)
            alpha = max(bank[0, k], 1 / seen)
            level[k] += alpha * error
            swing[k] = 0.7 * (swing[k] + bank[1, k] * (1 - alpha) * error)
            season[t % period, k] += max(bank[2, k], period / (seen + period)) * (1 - alpha) * error
    for h in range(len(ahead)):
        total, mass, best = 0.0, 0.0, loss[lead_of[h]].min()
        for k in range(size):
            weight = (best / loss[lead_of[h], k]) ** 16
            total, mass = total + weight * (level[k] + swing[k] * 0.7**h + season[(n + h) % period, k]), mass + weight
        ahead[h] = total / mass
    return made, ahead, weights


@kernel
def spreads(z: Floats, made: Floats, leads: Integers) -> Floats:
    out = np.empty(made.shape)
    for j in range(len(leads)):
        seen, size = 0, 0.0
        for t in range(len(z) + 1):
            out[j, t] = 1.3 * size if j == 0 or seen > leads[j] else out[0, t] * leads[j] ** 0.3
            if t < len(z) and t + 1 >= leads[j] and not np.isnan(z[t] - made[j, t + 1 - leads[j]]):
                miss = abs(z[t] - made[j, t + 1 - leads[j]])
                seen += 1
                size += ((min(miss, 4 * size) if seen > 14 and size > 0 else miss) - size) / min(seen, 50)
    return out
