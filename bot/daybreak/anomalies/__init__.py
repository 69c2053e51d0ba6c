"""Finds incidents and explains them.

`scores` measures each value against the engine's forecasts, `monitor` turns high scores into signals, and `lifecycle`
turns signals into incidents. `judging` gives each date its status, and `explain` names the segments behind a gap.
"""
