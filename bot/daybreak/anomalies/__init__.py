"""Finds incidents and explains them.

`scores` measures each value against the engine's forecasts, `monitor` turns high scores into signals, and `lifecycle`
turns signals into incidents, unless `suppression` has a reason against it. `judging` gives each date its status, and
`explain` names the segments behind a gap.
"""
